"""Converts termination signals to an exception, to clean up children and temporary files."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

TERMINATION_SIGNALS = [
    signal_number for signal_number in signal.Signals if signal_number.name in ("SIGTERM", "SIGHUP")
]


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM or SIGHUP while the context is active.

    A signal that is ignored, as under nohup, or that already has a handler is not affected.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for signal_number in TERMINATION_SIGNALS:
            if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL:
                signal.signal(signal_number, signal.default_int_handler)
                stack.callback(signal.signal, signal_number, signal.SIG_DFL)
        yield
