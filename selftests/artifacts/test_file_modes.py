"""Permissions of the files that the suite writes."""

import os
import stat

import pytest

from svc_conformance.artifacts.files import write_text_atomically
from svc_conformance.artifacts.results import FailureReport
from svc_conformance.artifacts.saving import save_failure


@pytest.fixture(autouse=True)
def default_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444], ids=oct)
def test_atomic_write_preserves_the_mode_of_an_existing_file(tmp_path, mode, private):
    path = tmp_path / "baseline.json"
    path.write_text("old")
    path.chmod(mode)
    write_text_atomically(path, "new", private=private)
    assert (path.read_text(), get_mode(path)) == ("new", mode)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("private", "mode"), [(False, 0o644), (True, 0o600)])
def test_new_failure_file_and_script_have_the_requested_mode(tmp_path, private, mode):
    report = FailureReport(
        "binary", ("binary", ""), [], "binary-0", "FAILED", json="{}", script="pass"
    )
    save_failure(report, tmp_path, private=private)
    modes = {path.name: get_mode(path) for path in tmp_path.iterdir()}
    assert modes == {"binary-0.json": mode, "binary-0.py": mode}
