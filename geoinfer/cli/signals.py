"""Stopping in good order when the user or the system asks."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import click

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Stop(KeyboardInterrupt):
    """Code that tidies up after Ctrl-C does so for the other signals too."""


@contextmanager
def orderly_stop() -> Iterator[None]:
    """The first signal unwinds the command, which exits with 128 + its number. A second one kills it.

    As the first process of a container, a command without a handler would never notice SIGTERM.
    """
    is_main = threading.current_thread() is threading.main_thread()
    # `nohup` and a shell's `&` ask for a signal to be ignored.
    heeded = [number for number in _STOPS if is_main and signal.getsignal(number) != signal.SIG_IGN]

    def stop(received: int, frame: FrameType | None) -> None:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)
        raise _Stop(signal.Signals(received))

    earlier = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    except _Stop as stopped:
        [received] = stopped.args
        click.echo(f"Stopped by {received.name}.", err=True)
        raise SystemExit(128 + received) from None
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
