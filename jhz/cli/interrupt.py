"""Make Ctrl-C end a command, wherever it lands."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread, main_thread
from typing import Any

EXIT_STATUS = 128 + signal.SIGINT
_CLEANUP_TIMEOUT = 2.0  # Seconds.
_RESTORE_CURSOR = b"\n\x1b[?25h"  # A progress bar hides it.


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """After SIGINT within this block, the process ends in `_CLEANUP_TIMEOUT` seconds at most.

    `KeyboardInterrupt` alone does not ensure that. Python discards one that is raised in a callback
    of the garbage collector (JAX has one) or in a finalizer, a library may catch it or raise
    another error from it, and compiled code and worker threads delay it. A discarded one is raised
    again, and a watchdog thread covers the rest. That is safe, since all output survives a kill.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    interrupted, discarded, signals_read = Event(), Event(), Event()
    report_unraisable = sys.unraisablehook

    def handle_unraisable(unraisable: Any) -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            discarded.set()
        else:
            report_unraisable(unraisable)

    def watch_signals() -> None:
        with os.fdopen(reader, "rb", buffering=0) as signals:
            if any(signal.SIGINT in batch for batch in iter(lambda: signals.read(64), b"")):
                interrupted.set()
            signals_read.set()
            if interrupted.is_set():
                _enforce_exit(discarded)

    Thread(target=watch_signals, daemon=True).start()
    previous_writer = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    sys.unraisablehook = handle_unraisable
    try:
        yield
    finally:
        sys.unraisablehook = report_unraisable
        signal.set_wakeup_fd(previous_writer)
        os.close(writer)
        signals_read.wait()
        if interrupted.is_set():  # Whatever error the interrupt has become.
            sys.exit(EXIT_STATUS)


def _enforce_exit(discarded: Event) -> None:
    """Repeat SIGINT whenever `discarded` is set, and end the process after `_CLEANUP_TIMEOUT`."""
    deadline = time.monotonic() + _CLEANUP_TIMEOUT
    while time.monotonic() < deadline:
        time.sleep(0.01)
        if discarded.is_set():
            discarded.clear()
            signal.pthread_kill(main_thread().ident or 0, signal.SIGINT)
    if os.isatty(2):
        os.write(2, _RESTORE_CURSOR)
    os._exit(EXIT_STATUS)
