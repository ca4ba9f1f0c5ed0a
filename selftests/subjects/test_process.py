"""The lifetime of a subject's process, and of the sessions in it."""

import errno
import io
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from selftests.helpers import CLI
from selftests.mutants.planting import create_python
from svc_conformance.expressions.expression import build_remote
from svc_conformance.remote.errors import MALFORMED_PREFIX, MalformedAdapterError, serialize_error
from svc_conformance.subjects.process import SubjectCrashError
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.session import ResultUnavailable, Session

TIMEOUT = 60


def append_item(items, item):
    items.append(item)
    return len(items)


def count_sessions():
    import sys

    return len(sys.modules["svc_subject.interpreter"].SESSIONS)


def exit_process():
    import os

    os._exit(3)


def get_process_id():
    import os

    return os.getpid()


def call_function(session, function, *args):
    return session.call_remote(build_remote(function)(*args), "result").value


def create_remote_list(process):
    """Return a new session of `process`, and a reference to a one-item list in that session."""
    session = Session(process, TIMEOUT)
    items = session.store_remote(build_remote("list")(), "items")
    assert call_function(session, append_item, items, "first") == 1
    return session, items


def test_session_state_persists_after_50_later_sessions(subject):
    session, items = create_remote_list(subject.process)
    later_sessions = [create_remote_list(subject.process) for _ in range(50)]
    for other_session, other_items in [(session, items), *later_sessions]:
        assert call_function(other_session, append_item, other_items, "second") == 2


def test_unreferenced_sessions_are_released(subject):
    initial_count = call_function(Session(subject.process, TIMEOUT), count_sessions)
    for _ in range(50):
        create_remote_list(subject.process)
    assert call_function(Session(subject.process, TIMEOUT), count_sessions) <= initial_count


def test_session_state_is_restored_after_a_crash_in_another_session(subject):
    session, items = create_remote_list(subject.process)
    with pytest.raises(ResultUnavailable):
        call_function(Session(subject.process, TIMEOUT), exit_process)
    assert call_function(session, append_item, items, "second") == 2
    assert call_function(session, append_item, items, "third") == 3


def test_einval_from_a_write_to_a_terminated_process_raises_subject_crash_error():
    class ClosedPipe(io.BytesIO):
        """Fails as the pipe of a dead process does on Windows."""

        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    with closing(launch_subject(None)) as process:
        process.handshake()
        process.requests.close()  # which ends the child
        process.requests = ClosedPipe()
        with pytest.raises(SubjectCrashError):
            process.call("identity.build_handshake", timeout=TIMEOUT)


def test_malformed_prefix_does_not_depend_on_the_class_name():
    class RenamedError(MalformedAdapterError):
        pass

    assert serialize_error(RenamedError("no\noutputs")) == MALFORMED_PREFIX + "no outputs"
    assert serialize_error(ValueError("no outputs")) == "ValueError: no outputs"


def test_subject_does_not_fork_on_macos(tmp_path):
    # Imported first, since these libraries read `sys.platform` too.
    python = create_python(tmp_path, "import sys, sklearn.svm\nsys.platform = 'darwin'")
    with closing(launch_subject(str(python))) as process:
        assert call_function(Session(process, TIMEOUT), get_process_id) == process.child.pid
        with pytest.raises(ResultUnavailable):
            call_function(Session(process, TIMEOUT), exit_process)
        assert call_function(Session(process, TIMEOUT), get_process_id) == process.child.pid


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT
    while not predicate():
        assert time.monotonic() < deadline, f"the predicate was still false after {TIMEOUT} s"
        time.sleep(0.05)


def list_session_processes(session_id):
    """Return the ids of the non-zombie processes in the POSIX session `session_id`."""
    process_ids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
            if int(session) == session_id and state != "Z":
                process_ids.append(int(path.parent.name))
    return process_ids


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_signal_to_matrix_stops_its_gate_and_removes_temporary_files(signal_name, tmp_path):
    marker = tmp_path / "started"
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    # Only the gate makes a second call: `matrix` itself makes just the one that warms up a port.
    (tmp_path / "port.py").write_text(
        "import itertools, pathlib, tempfile, time\n"
        "OUTPUTS, CALL_INDEX = ['predict'], itertools.count()\n"
        "def evaluate(model, queries):\n"
        "    if next(CALL_INDEX):\n"
        "        tempfile.mkdtemp()\n"
        f"        pathlib.Path({str(marker)!r}).touch()\n"
        "        time.sleep(1)\n"
        "    return {'predict': model.predict(queries)}\n"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"TMPDIR": str(temporary_directory), "PYTEST_XDIST_AUTO_NUM_WORKERS": "1"}
    command = [*CLI, "matrix", "port.py"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=env,
        start_new_session=True,
        # Under nohup, the child would inherit an ignored SIGHUP.
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as matrix:
        try:
            wait_until(marker.exists)
            matrix.send_signal(signal.Signals[signal_name])
            assert matrix.wait(TIMEOUT) == 2
            wait_until(lambda: not list_session_processes(matrix.pid))
        finally:
            for process_id in list_session_processes(matrix.pid):
                os.kill(process_id, signal.SIGKILL)
    assert list(temporary_directory.iterdir()) == []
