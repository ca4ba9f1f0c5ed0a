"""A subject's process: started early, called with a timeout, and restarted when it dies."""

import atexit
import gc
import os
import pickle
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ..errors import InconclusiveError, format_one_line
from ..remote.errors import MALFORMED_PREFIX

REMOTE_DIRECTORY = Path(__file__).parents[1] / "remote"
ADAPTERS_DIRECTORY = Path(__file__).with_name("adapters")

# Mounts `remote` as a top-level package. The working directory is dropped from the import path,
# where a stray `numpy.py` would shadow the real one. A subject that hangs in an import times out.
BOOTSTRAP_SOURCE = """
import faulthandler, sys, types
faulthandler.dump_traceback_later(120, exit=True)
sys.path[:] = filter(None, sys.path)
package = sys.modules["svc_subject"] = types.ModuleType("svc_subject")
package.__path__ = [sys.argv[1]]
from svc_subject.server import main
main()
"""

TIMEOUT_STATUSES = (-14, 1)  # the exit status after SIGALRM, and after the watchdog on Windows
TERMINATION_STATUSES = (-signal.SIGTERM, -9)  # Windows has no name for SIGKILL
THREAD_LIMITS = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
SUBJECT_VARIABLES = THREAD_LIMITS | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONSAFEPATH": ""}


def configure_runtime() -> None:
    """Limit BLAS and OpenMP to one thread, and make garbage collections less frequent.

    Workers and subjects occupy all cores already. Call this before NumPy is imported.
    """
    os.environ.update(THREAD_LIMITS)
    gc.set_threshold(20000)  # with the default, collections take a tenth of the import time
    atexit.register(gc.freeze)  # or the final collection traverses every imported object


class SubjectCrashError(Exception):
    """The process exited during a call."""


class SubjectTimeoutError(Exception):
    """A call exceeded its timeout."""


class SubjectRequestError(Exception):
    """The called function raised, instead of returning the error in its result."""


class Process:
    """The constructor does not wait, so that the subject's imports overlap with the caller's."""

    def __init__(
        self,
        name: str,
        python: str,
        adapter: Path | None = None,
        release: str = "",
        interpreter_path: str = "",
    ) -> None:
        self.name = name
        self.adapter = adapter
        self.release = release  # the release that the user asked for, if any
        self.interpreter_path = interpreter_path  # as the user wrote it, if they named one
        self.command = [python, "-c", BOOTSTRAP_SOURCE, str(REMOTE_DIRECTORY)]
        if adapter:
            self.command.append(str(adapter))
        self.generation = 0  # increases whenever the subject loses its sessions
        self.released_sessions: list[int] = []  # ids that have not been sent to the subject yet
        self.start()

    @property
    def built_in_name(self) -> str:
        """The name of the adapter if it is a built-in one, and else ""."""
        if self.adapter and self.adapter.parent == ADAPTERS_DIRECTORY:
            return self.adapter.stem.removesuffix("_port")
        return ""

    def start(self) -> None:
        self.generation += 1
        self.stderr_file = tempfile.TemporaryFile()  # noqa: SIM115
        self.handshake_reply: dict[str, Any] | None = None
        self.is_fresh = True  # no call has completed since the process started or died
        self.sent_definitions: dict[str, str] = {}  # the source of each one, by name
        self.is_reply_pending = False  # a reply has not been read completely
        env = os.environ | SUBJECT_VARIABLES | {"SVC_CONFORMANCE_SUITE_PID": str(os.getpid())}
        try:
            self.child = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.stderr_file,
                env=env,
            )
        except OSError as error:
            self.stderr_file.close()
            reason = f"{error.strerror}; give the path of a Python interpreter"
            raise InconclusiveError(f"cannot start {self.name}: {reason}") from error
        assert self.child.stdin
        assert self.child.stdout
        self.requests: IO[bytes] = self.child.stdin
        self.replies: IO[bytes] = self.child.stdout

    def handshake(self) -> dict[str, Any]:
        """Wait until the subject has started, and return its versions, features and declarations.

        Raises InconclusiveError if it cannot start.
        """
        if self.is_reply_pending:  # an interrupted call's reply must not be read as the next one's
            self.close()
            self.start()
        if self.handshake_reply is None:
            self.is_reply_pending = True
            self.handshake_reply = self.receive_handshake()
            self.is_reply_pending = False
        if "error" in self.handshake_reply:
            reason = format_one_line(self.handshake_reply["error"]).removeprefix(MALFORMED_PREFIX)
            if any(f"No module named '{name}'" in reason for name in ("numpy", "scipy", "sklearn")):
                reason += "; install scikit-learn there, or name a release instead"
            raise InconclusiveError(f"cannot start {self.name}: {reason}")
        return dict(self.handshake_reply["result"])

    def receive_handshake(self) -> dict[str, Any]:
        """Return the subject's first reply, or {"error": last line of stderr} if it exited."""
        from ..remote import protocol  # imports NumPy, which must not delay the subject's start

        try:
            for line in self.replies:  # skips whatever a start-up hook printed
                if line.endswith(protocol.READY_LINE):
                    break
            return dict(protocol.receive_message(self.replies))
        except EOFError:
            self.stderr_file.seek(0)
            stderr = self.stderr_file.read().decode(errors="replace")
            last_line = stderr.strip().rpartition("\n")[2]
            return {"error": last_line or "it exited without a message; is it a Python?"}

    def send_request(self, function: str, *args: Any, timeout: float) -> None:
        """Start a call of `function`, a "module.name" in `remote`, with a `timeout` in seconds."""
        from ..remote import protocol

        self.handshake()
        self.request_time = time.monotonic()
        self.request_timeout = timeout
        self.is_reply_pending = True
        # A write to a dead child raises EPIPE, or EINVAL on Windows. `receive_reply` reports why.
        with suppress(OSError):
            protocol.send_message(self.requests, (*function.split("."), args, timeout))

    def receive_reply(self) -> Any:
        """Return the result of the pending request.

        Raises SubjectRequestError if the called function raised, and the exception from
        `create_exit_error` if the process exited.
        """
        from ..remote import protocol

        try:
            reply = protocol.receive_message(self.replies)
        except EOFError, pickle.UnpicklingError:
            self.close()
            reply = {"exit_status": self.child.returncode}
            self.start()
        self.is_reply_pending = False
        self.is_fresh = "exit_status" in reply
        if "result" in reply:
            return reply["result"]
        self.sent_definitions.clear()
        if "error" in reply:
            raise SubjectRequestError(reply["error"])
        self.generation += 1
        raise self.create_exit_error(reply["exit_status"])

    def create_exit_error(self, status: int) -> BaseException:
        """Return the exception for an exit with `status` during a call.

        A negative `status` is a signal number.
        """
        if status == -signal.SIGINT:
            return KeyboardInterrupt()
        if status in TERMINATION_STATUSES:
            return InconclusiveError(
                f"{self.name} was ended from outside, perhaps for lack of memory"
            )
        elapsed = time.monotonic() - self.request_time
        if status in TIMEOUT_STATUSES and elapsed >= self.request_timeout:
            return SubjectTimeoutError(f"no answer within {self.request_timeout:.3g} s")
        reason = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return SubjectCrashError(reason)

    def call(self, function: str, *args: Any, timeout: float) -> Any:
        """Call `function` as `send_request` does, and return its result."""
        self.send_request(function, *args, timeout=timeout)
        return self.receive_reply()

    def pop_released_sessions(self) -> list[int]:
        # A finalizer may append at any time, so the list is neither replaced nor cleared.
        return [self.released_sessions.pop() for _ in range(len(self.released_sessions))]

    def create_malformed_error(self, reason: str) -> InconclusiveError:
        return InconclusiveError(f"the adapter {self.name} is malformed: {reason}")

    def restart(self) -> None:
        """Discard all state that earlier calls left in the subject."""
        with suppress(SubjectCrashError):
            self.call("server.restart", timeout=60)

    def close(self) -> None:
        with suppress(OSError):
            self.requests.close()
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(0.2 if self.handshake_reply else 0)
        self.child.kill()
        self.replies.close()
        self.stderr_file.close()
        self.child.wait()
