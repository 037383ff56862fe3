"""A setting of the C allocator that speeds up models on a CPU."""

import os
import platform
import sys


def restart_with_huge_pages() -> None:
    """Replace this process with the same command, in which glibc maps large blocks in huge pages.

    XLA asks for a gigabyte or more of fresh scratch space on every step, and faulting it in 4 KB
    at a time takes a third of the step. glibc reads the setting only when a process starts.
    """
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    if platform.libc_ver()[0] == "glibc" and "hugetlb" not in tunables:
        tunables = f"{tunables}:glibc.malloc.hugetlb=1".lstrip(":")
        command = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, command, {**os.environ, "GLIBC_TUNABLES": tunables})
