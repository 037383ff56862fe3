"""A setting of the C allocator that speeds up training on a CPU."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # mallopt's options, from glibc's malloc.h.


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Call it before any thread starts, so before JAX is imported.

    XLA asks for gigabytes of scratch space on every step. By default each request is a fresh
    mapping, and faulting its pages in takes a third of the step.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_MMAP_MAX, 0), (_TRIM_THRESHOLD, -1), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
