"""Failure files load without loss, and an invalid file gives a one-line error."""

import json

import msgspec
import numpy as np
import pytest

from selftests.helpers import (
    ROOT,
    assert_rejected,
    build_case,
    build_default_design,
    get_release_python,
    run_cli,
)
from selftests.mutants.planting import create_mutant_python
from svc_conformance.artifacts.codec import StoredCase, convert_to_jsonable, load_case, store_case
from svc_conformance.artifacts.failure import MAX_BYTES, load_failure
from svc_conformance.case import ARGUMENTS, compute_digest
from svc_conformance.checks.known import DEFECTS
from svc_conformance.engine.replay import replay_failure
from svc_conformance.errors import InconclusiveError
from svc_conformance.strategies.drawing import draw_case
from svc_conformance.subjects.resolution import launch_subject
from svc_conformance.subjects.subject import Subject

WITNESS_PATH = DEFECTS["duplicate-entries"].witness_path
RELEASED = ROOT / "selftests/released/gate"
# Each file is named after the mutant on which it was saved.
MUTANT_FAILURES = sorted([*RELEASED.glob("*.json"), *RELEASED.glob("4746b5c/*.json")])


@pytest.mark.slow
def test_cases_round_trip_through_json():
    cases = [build_case([-0.0, 5e-324], [True, False], C=np.inf, class_weight={True: 2})]
    cases += map(draw_case, build_default_design()[:400])
    for original in cases:
        text = msgspec.json.encode(store_case(original))
        restored = load_case(msgspec.convert(json.loads(text), StoredCase))
        assert compute_digest(restored) == compute_digest(original)
        for name in ARGUMENTS:
            assert (
                np.asarray(getattr(restored, name)).dtype
                == np.asarray(getattr(original, name)).dtype
            )


def test_non_finite_values_are_stored_as_strings():
    assert convert_to_jsonable(np.array([np.nan, -np.inf, 1.5])) == ["nan", "-inf", 1.5]


def edit_witness(**changes):
    """Return the JSON text of WITNESS_PATH, with the top-level fields in `changes` replaced.

    `changes["case"]` is merged into the stored case instead of replacing it.
    """
    document = json.loads(WITNESS_PATH.read_text())
    document["case"] |= changes.pop("case", {})
    return json.dumps(document | changes)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (WITNESS_PATH.read_text()[:200], "truncated"),
        ("", "truncated"),
        ("[" * 100_000, "not JSON"),
        ('{"name": "something else"}', "not a failure"),
        (edit_witness(version=2), "newer"),
        (edit_witness(check=7), "corrupt"),
        (edit_witness(case={"estimator": "os.system"}), "unknown estimator"),
        (edit_witness(case={"forms": {"X": ["load_npz"]}}), "form"),
        (edit_witness(case={"forms": {"y": ["csr_matrix"]}}), "form"),
        (edit_witness(case={"params": {"kernel": ["x"]}}), "corrupt"),
        (edit_witness(case={"X": {"dtype": "object", "values": [[1], [2]]}}), "type"),
        (edit_witness(case={"y": {"dtype": "int64", "values": [0]}}), "2 rows"),
    ],
    ids=lambda value: value[:12],
)
def test_invalid_failure_file_is_rejected(text, reason, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InconclusiveError, match=reason):
        load_failure(tmp_path / "bad.json")


def build_nested_list(depth):
    return json.loads("[" * depth + "]" * depth)


def build_scopes_field(**changes):
    """Return the `scopes` field of a failure file, with `changes` applied to its only scope."""
    return {"scopes": [{"kind": ["binary", ""], "conditions": []} | changes]}


INVALID_FIELDS = {
    "forms": ({"case": {"forms": {"X": ["fortran"] * 5000}}}, "limited to 8 steps"),
    "settings": ({"case": {"forms": {"settings": ["assume_finite"] * 5000}}}, "limited to 8"),
    "form arguments": ({"case": {"forms": {str(n): [] for n in range(5000)}}}, "unknown argument"),
    "form name": ({"case": {"forms": {"X": ["x" * 10**6]}}}, "unknown form"),
    "form order": ({"case": {"forms": {"y": ["as_list", "as_list"]}}}, "cannot follow"),
    "form dimensions": ({"case": {"forms": {"X": ["as_column"]}}}, "cannot have the form"),
    "probes": ({"case": {"probes": ["score"] * 5000}}, "probes is limited"),
    "estimator": ({"case": {"estimator": "x" * 10**6}}, "unknown estimator"),
    "deep parameter": ({"case": {"params": {"tol": build_nested_list(500)}}}, "8 levels"),
    "long parameter": ({"case": {"params": {"class_weight": [[0, 1]] * 10**5}}}, "100,000 entries"),
    "huge integer": ({"case": {"params": {"C": 10**400}}}, "outside the documented range"),
    "observed": ({"observed": build_nested_list(500)}, "8 levels"),
    "expected": ({"expected": [0] * 10**6}, "100,000 entries"),
    "at": ({"at": [0] * 5000}, "<= 64"),
    "subject": ({"subject": "x" * 10**6}, "<= 10000"),
    "conditions": (build_scopes_field(conditions=[["rows", ">=", 1]] * 5000), "<= 100"),
    "condition type": (build_scopes_field(conditions=[["rows", ">=", ["x"]]]), "wrong type"),
    "counts": (build_scopes_field(counts={"in all": [1, 10**12]}), "<= 10000000"),
}


@pytest.mark.parametrize("field", INVALID_FIELDS)
def test_oversized_or_inconsistent_field_raises_a_single_line_error(field, tmp_path):
    changes, reason = INVALID_FIELDS[field]
    (tmp_path / "bad.json").write_text(edit_witness(**changes))
    with pytest.raises(InconclusiveError, match=reason) as raised:
        load_failure(tmp_path / "bad.json")
    (line,) = str(raised.value).splitlines()
    assert len(line) < len(str(tmp_path)) + 400


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_with_bom_and_crlf_loads_the_same_case(encoding, tmp_path):
    (tmp_path / "a.json").write_text(WITNESS_PATH.read_text(), encoding, newline="\r\n")
    _, observed_case = load_failure(tmp_path / "a.json")
    _, expected_case = load_failure(WITNESS_PATH)
    assert compute_digest(observed_case) == compute_digest(expected_case)


@pytest.mark.slow
def test_replay_rejects_oversized_empty_and_missing_paths(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert_rejected(run_cli("replay", "big.json", cwd=tmp_path), "larger than")
    (tmp_path / "empty").mkdir()
    assert_rejected(run_cli("replay", "empty", cwd=tmp_path), "no saved failure")
    assert_rejected(run_cli("replay", "missing.json", cwd=tmp_path), "No such file")


@pytest.mark.parametrize(
    "path", MUTANT_FAILURES, ids=lambda path: f"{path.parent.name}-{path.stem}"
)
@pytest.mark.slow
def test_released_failure_fails_only_on_its_mutant(path, subject, tmp_path):
    failure, case = load_failure(path)
    assert replay_failure(subject, failure, case).state == "passes"
    with Subject.connect(
        launch_subject(str(create_mutant_python(path.stem, tmp_path)))
    ) as mutant_subject:
        assert replay_failure(mutant_subject, failure, case).state == "fails"


@pytest.mark.slow
@pytest.mark.network
def test_released_failures_of_0_20_4_fail_only_on_that_version(tmp_path):
    get_release_python("0.20.4")
    result = run_cli("replay", RELEASED / "0.20.4", "--subject", "0.20.4", cwd=tmp_path)
    assert result.stdout.count(": fails on") == 2, result.output
    assert run_cli("replay", RELEASED / "0.20.4", cwd=tmp_path).stdout.count(": passes on") == 2
