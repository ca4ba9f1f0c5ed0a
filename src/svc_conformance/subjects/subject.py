"""A running subject: its process, its profile, and a session for each case."""

from dataclasses import dataclass, field
from typing import Self

from packaging.version import Version

from ..case import Case
from ..errors import InconclusiveError
from ..expressions.expression import build_remote
from ..remote.adapter import MODULE_NAME
from ..remote.conversions import select_settings
from .capabilities import Profile, build_profile
from .probability_release import ensure_probability_release
from .process import Process, SubjectCrashError, SubjectTimeoutError
from .session import IMPORTS, Session

# Seconds for a small call, which takes a few milliseconds: no load on the machine comes near it.
DEFAULT_TIMEOUT = 20.0
# Seconds for a port's first call in each process, which may compile it or start a JVM.
WARM_UP_TIMEOUT = 180.0
WORK_PER_TIMEOUT = 5e6  # the estimated work for which a case's timeout doubles


@dataclass(frozen=True)
class Subject:
    """A running implementation under test. As a context manager, it closes `process` on exit."""

    process: Process
    profile: Profile
    # Whether the subject has each known defect that was tested so far, by id.
    defect_presence: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def connect(cls, process: Process, fits_models: bool = True) -> Self:
        """Wait until `process` has started, and return its Subject. Closes `process` on error.

        `fits_models` is False if it only loads saved models, so that a port's release is kept.
        """
        try:
            if fits_models:
                ensure_probability_release(process)
            handshake = process.handshake()
            profile = build_profile(handshake, process.interpreter_path, process.built_in_name)
            version = profile.versions["scikit-learn"]
            if process.release and Version(version) != Version(process.release):
                raise InconclusiveError(
                    f"{process.name} imports {version} instead; remove that version from PYTHONPATH"
                )
            subject = cls(process, profile)
            subject.warm_up()
            return subject
        except BaseException:
            process.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.close()

    def warm_up(self) -> None:
        """Run a smoke test on a port's new process, so that case timeouts exclude start-up.

        Raises InconclusiveError if the test exceeds WARM_UP_TIMEOUT or the adapter is malformed.
        """
        self.process.handshake()
        if not (self.profile.limits.needs_warm_up and self.process.is_fresh):
            return
        try:
            error_message = self.process.call("adapter.run_smoke_test", timeout=WARM_UP_TIMEOUT)
        except SubjectCrashError:
            return  # the gate finds and shrinks a crash, as it does a wrong value
        except SubjectTimeoutError as error:
            raise InconclusiveError(f"{self.process.name} gave {error} to its first call") from None
        if error_message:
            raise self.process.create_malformed_error(error_message)

    def create_session(self, case: Case, timeout: float = DEFAULT_TIMEOUT) -> Session:
        """Return a new Session with the scikit-learn settings of `case`.

        `timeout`, in seconds, is scaled up by the estimated work of `case`.
        """
        self.warm_up()
        row_count = len(case.X) + len(case.queries)
        work = row_count * len(case.X) * (case.X.shape[1] + 20)
        work += len(case.classes) ** 2 * (20 * row_count + 5000)
        work += self.profile.limits.work_per_entry * case.X.size
        setting_names = list(case.get_form("settings"))
        settings = build_remote(select_settings)(setting_names) if setting_names else None
        imports = IMPORTS | {
            name: f"from {MODULE_NAME} import {name}" for name in self.profile.adapter_classes
        }
        return Session(self.process, timeout * (1 + work / WORK_PER_TIMEOUT), settings, imports)
