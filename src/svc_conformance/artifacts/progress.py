"""Progress on stderr: a bar in a terminal, and occasional whole lines in a log."""

import sys
import threading
from collections.abc import Collection, Iterator
from typing import Any, override

from tqdm import tqdm

PROGRESS_DELAY = 3  # seconds for which work that is usually short shows no progress
LOG_INTERVAL = 15  # seconds between two lines of a log
# The indent sets progress apart from the error messages on stderr.
BAR_FORMAT = "  {desc}: {percentage:3.0f}% |{bar:20}| {elapsed}"
LOG_FORMAT = "  {desc}: {percentage:.0f}% after {elapsed}"

# The default lock is shared between processes, and so starts multiprocessing's resource tracker.
tqdm.set_lock(threading.RLock())


class LogProgress(tqdm):  # type: ignore[type-arg]
    """Prints each update as a line, since a log keeps carriage returns and cursor movements."""

    @override
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:  # tqdm passes "" to erase a bar
            sys.stderr.write(f"{self}\n")


class TerminalProgress(tqdm):  # type: ignore[type-arg]
    """Returns the cursor to column 0 when it closes, which tqdm does only for the top bar."""

    @override
    def close(self) -> None:
        was_open = not self.disable
        super().close()
        if was_open:
            print(end="\r", file=sys.stderr, flush=True)


def create_progress_bar(description: str, total: int, delay: float = 0) -> tqdm[Any]:
    """Return a progress bar for `total` steps, which first shows after `delay` seconds."""
    options: dict[str, Any] = {"total": total, "delay": delay, "leave": False, "miniters": 0}
    if sys.stderr.isatty():
        return TerminalProgress(desc=description, bar_format=BAR_FORMAT, **options)
    return LogProgress(desc=description, bar_format=LOG_FORMAT, mininterval=LOG_INTERVAL, **options)


def track_progress[T](description: str, items: Collection[T]) -> Iterator[T]:
    """Yield each of `items`, with a progress bar that appears after PROGRESS_DELAY seconds."""
    with create_progress_bar(description, len(items), PROGRESS_DELAY) as progress:
        for item in items:
            yield item
            progress.update()
