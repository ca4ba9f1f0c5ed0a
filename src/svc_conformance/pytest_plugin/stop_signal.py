"""Propagates `-x` between workers. xdist lets each finish its queued tests, which are batches."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StopSignal:
    is_enabled: bool  # the run stops at its first failure
    flag_path: Path | None  # a file whose existence signals the other workers

    def notify_workers(self) -> None:
        if self.flag_path:
            with suppress(FileNotFoundError):  # this worker is on another machine
                self.flag_path.touch()

    def is_set(self) -> bool:
        return bool(self.is_enabled and self.flag_path and self.flag_path.exists())
