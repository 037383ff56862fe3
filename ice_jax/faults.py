"""What the machine can do to a command: ask it to end, or run out of memory or disk."""

import contextlib
import errno
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ice_jax.errors import Stopped, UserError

_SIGNALS = {Stopped: signal.SIGTERM, KeyboardInterrupt: signal.SIGINT}
_REPEAT_SECONDS = 0.05
_DISK_FULL = (
    "The disk is full. Free some space or write elsewhere, then run the command again. "
    "Training resumes from its last checkpoint."
)
_OUT_OF_MEMORY = "Out of memory. "
_SMALLER_TRAINING = (
    "Set --config.train.remat=true, raise --config.train.accumulate, or on several devices raise "
    "--config.mesh.fsdp. The run can resume with any of them."
)
_SMALLER_OTHERWISE = "Close other programs that use the device, or use one with more memory."


@contextlib.contextmanager
def explained(training: bool) -> Iterator[None]:
    """Turn SIGTERM into `Stopped`, and a lack of memory or disk into advice."""
    try:
        with _on_sigterm(terminate), _lost_signals_repeated():
            yield
    except UserError:
        raise
    except Exception as error:
        # XLA, TensorStore and safetensors each have their own class, so only the words tell.
        words = " ".join(map(repr, _causes(error))).lower()
        if any(os.strerror(code).lower() in words for code in (errno.ENOSPC, errno.EDQUOT)):
            raise UserError(_DISK_FULL) from error
        if any(sign in words for sign in ("resource_exhausted", "out of memory", "memoryerror")):
            advice = _SMALLER_TRAINING if training else _SMALLER_OTHERWISE
            raise UserError(_OUT_OF_MEMORY + advice) from error
        raise


@contextlib.contextmanager
def sigterm_deferred() -> Iterator[threading.Event]:
    """Within this block SIGTERM only sets the event, so that work can be saved first."""
    received = threading.Event()
    with _on_sigterm(received.set):
        yield received


def terminate() -> NoReturn:
    message = "stopped by SIGTERM. A training command resumes when run again."
    raise Stopped(message, 128 + signal.SIGTERM)


@contextlib.contextmanager
def _on_sigterm(action: Callable[[], None]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, lambda *_: action())
            stack.callback(signal.signal, signal.SIGTERM, previous)
        yield


@contextlib.contextmanager
def _lost_signals_repeated() -> Iterator[None]:
    """Python drops what a handler raises within a finaliser, or JAX's hook for the collector."""
    previous = sys.unraisablehook

    def repeat(dropped: Any) -> None:
        if number := _SIGNALS.get(dropped.exc_type):
            threading.Timer(_REPEAT_SECONDS, os.kill, (os.getpid(), number)).start()
        else:
            previous(dropped)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = previous


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
