"""Ports as subjects: the built-in ones, the C example, and faults injected into it."""

import re
import shutil
import sys

import pytest

from selftests.helpers import (
    ROOT,
    assert_rejected,
    collect_failed_checks,
    run_cli,
    run_command,
    run_gate,
)

ADAPTERS = ROOT / "examples/adapters"
C_EXAMPLE_DIRECTORY = ROOT / "examples/c_port"
MUTATION_SELECTION = "dense and not NuSVC and (ordinary or ties or offset or lattice)"

# For each mutation: the text in svc.c, its replacement, and the text expected in the output.
C_MUTATIONS = {
    "sign": (
        "= compute_kernel_sum(m, K, i, j) + compute_kernel_sum(m, K, j, i)\n                + m->",
        "= -compute_kernel_sum(m, K, i, j) - compute_kernel_sum(m, K, j, i) - m->",
        "the sign is flipped",
    ),
    "no intercept": (" + m->intercept[pair]", "", "the intercept is missing"),
    "rho": ("+ m->intercept[pair]", "- m->intercept[pair]", "the intercept has the wrong sign"),
    "float": ("return exp(", "return expf(", "only float32 accuracy"),
    "pair order": (
        "    return best;",
        "double t = *values; *values = values[--pair]; values[pair] = t; return best;",
        "another order",
    ),
    "coefficient row": (
        "opponent > class_index ? opponent - 1 : opponent",
        "opponent ? opponent - 1 : 0",
        "FAILED one-vs-one",
    ),
    "zero's vote": ("values[pair] > 0", "values[pair] >= 0", "FAILED predict"),
    "vote tie": ("votes[c] > votes[best]", "votes[c] >= votes[best]", "FAILED predict"),
    "coef0": ("tanh(m->gamma * sum + m->coef0)", "tanh(m->gamma * (sum + m->coef0))", "sigmoid"),
    "expanded square": (
        "(x[f] - v[f]) * (x[f] - v[f])",
        "x[f] * x[f] - 2 * x[f] * v[f] + v[f] * v[f]",
        "kernel='rbf'",
    ),
    "null": (
        "return best;",
        "return m->n_classes > 3 ? *(volatile int *)0 : best;",
        "FAILED crash",
    ),
}

requires_c_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.mark.parametrize(
    "port",
    ["onnx", "m2cgen", pytest.param(C_EXAMPLE_DIRECTORY / "adapter.py", marks=requires_c_compiler)],
)
@pytest.mark.slow
@pytest.mark.network
def test_port_conforms(port, tmp_path):
    result = run_gate(
        "--subject", port, cwd=tmp_path, k="(dense and (ordinary or ties or offset)) or witness"
    )
    assert result.returncode == 0, result.output
    assert result.report["checks"]["one-vs-one"]["decided"] > 20
    assert "kkt" in result.report["unsupported_checks"]


@requires_c_compiler
@pytest.mark.parametrize("mutation", C_MUTATIONS)
@pytest.mark.slow
def test_injected_fault_in_the_c_example_is_detected(mutation, tmp_path):
    correct, faulty, expected_text = C_MUTATIONS[mutation]
    port = shutil.copytree(C_EXAMPLE_DIRECTORY, tmp_path / "port")
    source = (port / "svc.c").read_text()
    assert correct in source
    (port / "svc.c").write_text(source.replace(correct, faulty))
    result = run_gate("--subject", port / "adapter.py", cwd=tmp_path, k=MUTATION_SELECTION)
    assert result.returncode == 1, result.output
    assert expected_text in result.output
    if mutation in ("float", "zero's vote"):
        script = min(tmp_path.glob("failures/*.py"))
        assert run_command(sys.executable, script, cwd=tmp_path).returncode == 1
        (port / "svc.c").write_text(source)
        assert run_command(sys.executable, script, cwd=tmp_path).returncode == 0
        replay_result = run_cli(
            "replay", "failures", "--subject", port / "adapter.py", cwd=tmp_path
        )
        assert replay_result.returncode == 0


def read_documented_ports():
    """Return the rows of the table of ports in docs/implementations.md, by `--subject` value.

    Each row is a dict from column heading to cell text.
    """
    page = (ROOT / "docs/implementations.md").read_text("utf-8")
    section = page.partition("\n## Ports\n")[2]
    table = re.search(r"(?m)(^\|.*\n)+", section)[0]
    headings, _, *rows = (
        [cell.strip(" `") for cell in line.strip("|").split("|")] for line in table.splitlines()
    )
    records = [dict(zip(headings, row, strict=True)) for row in rows]
    return {record["--subject"]: record for record in records}


def test_documented_ports_match_the_example_adapters():
    documented = {name for name in read_documented_ports() if name.endswith(".py")}
    assert documented == {path.name for path in ADAPTERS.glob("*_port.py")}


@pytest.mark.parametrize(
    ("adapter", "failed_checks"), [("ml2json_port.py", set()), ("micromlgen_port.py", {"predict"})]
)
@pytest.mark.slow
@pytest.mark.network
def test_port_verdict_matches_the_documentation(adapter, failed_checks, tmp_path):
    documented_verdict = re.match(r"[\w ]+", read_documented_ports()[adapter]["Result"])[0].lower()
    result = run_gate("--subject", ADAPTERS / adapter, "-x", cwd=tmp_path)
    assert result.returncode == bool(failed_checks), result.output
    assert result.report["verdict"] == documented_verdict
    assert collect_failed_checks(result) == failed_checks, result.output


@pytest.mark.parametrize("output", ["ovo", "ovr", "predict", "break_ties", "proba"])
@pytest.mark.slow
def test_port_with_one_output_and_one_kernel_passes_the_full_gate(output, tmp_path):
    source = f"""
from svc_conformance.remote.estimators import OUTPUTS as CALLS, copy_with_params
OUTPUTS, KERNELS, ESTIMATORS = [{output!r}], ["linear"], ["NuSVC"]
def evaluate(model, queries):
    method, params = CALLS[{output!r}]
    bound_method = getattr(copy_with_params(model, **params), method, None)
    return {{{output!r}: bound_method(queries)}} if bound_method else {{}}
"""
    (tmp_path / "port.py").write_text(source)
    result = run_gate("--subject", "port.py", cwd=tmp_path, k="")
    assert result.returncode == 0, result.output


@pytest.mark.parametrize(
    ("condition", "expected_status"), [('model.decision_function_shape == "ovo"', 0), ("False", 2)]
)
@pytest.mark.slow
def test_empty_dict_counts_as_an_omission(condition, expected_status, tmp_path):
    source = f"""
OUTPUTS = ["ovo"]
def evaluate(model, queries):
    return {{"ovo": model.decision_function(queries)}} if {condition} else {{}}
"""
    (tmp_path / "port.py").write_text(source)
    result = run_gate("--subject", "port.py", cwd=tmp_path, k="ordinary")
    assert result.returncode == expected_status, result.output


@pytest.mark.parametrize(("operator", "expected_checks"), [(">", set()), (">=", {"predict"})])
@pytest.mark.slow
def test_vote_at_zero_is_checked_for_a_labels_only_port(operator, expected_checks, tmp_path):
    source = f"""
import numpy as np
from svc_conformance.reference.decision import convert_signs, count_votes
OUTPUTS, KERNELS, PRECISION = ["predict"], ["linear"], "float32"
def evaluate(model, queries):
    coef, intercept = np.float32(model.coef_), np.float32(model.intercept_)
    values = convert_signs(np.float32(queries) @ coef.T + intercept, len(model.classes_))
    first_wins = values {operator} 0 if len(model.classes_) > 2 else values > 0
    return {{"predict": model.classes_[count_votes(first_wins, len(model.classes_)).argmax(1)]}}
"""
    (tmp_path / "port.py").write_text(source)
    result = run_gate("--subject", "port.py", cwd=tmp_path, k="ties or lattice")
    assert result.returncode == len(expected_checks), result.output
    assert collect_failed_checks(result) == expected_checks


@pytest.mark.slow
def test_ovo_values_returned_as_ovr_produce_a_hint(tmp_path):
    adapter = """
OUTPUTS = ["ovr"]
def evaluate(model, queries):
    return {"ovr": model.set_params(decision_function_shape="ovo").decision_function(queries)}
"""
    (tmp_path / "port.py").write_text(adapter)
    result = run_gate("--subject", "port.py", cwd=tmp_path)
    assert "one-vs-one values where one-vs-rest is due" in result.output


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("OUTPUTS = ['ovo']", "must define evaluate"),
        ("def evaluate(model, queries): pass", "OUTPUTS must be a list"),
        ("OUTPUTS = ['ovo']\ndef evaluate(m, q): return q", "must return a dict"),
        ("OUTPUTS = ['ovo']\ndef evaluate(m, q): return {'score': q}", "'score', which OUTPUTS"),
        ("OUTPUTS = ['ovo']\ndef evaluate(m, q):\n  return m.x", "(line 3)"),
        ("OUTPUTS = ['log_proba']\ndef evaluate(m, q): pass", "OUTPUTS must list 'proba'"),
        ("import nowhere", "No module named 'nowhere'"),
    ],
)
@pytest.mark.slow
def test_malformed_adapter_is_rejected(source, reason, tmp_path):
    (tmp_path / "port.py").write_text(source)
    assert_rejected(run_gate("--subject", "port.py", cwd=tmp_path), reason)


@pytest.mark.slow
def test_adapter_malformed_only_for_multiclass_is_inconclusive(tmp_path):
    source = "OUTPUTS = ['predict']\ndef evaluate(m, q):\n"
    source += "  return {'predict': m.predict(q)} if len(m.classes_) == 2 else None"
    (tmp_path / "port.py").write_text(source)
    result = run_gate("--subject", "port.py", cwd=tmp_path, k="ordinary and linear")
    assert result.returncode == 2
    assert "is malformed" in result.output
