"""Argument parsing and terminal output, which all commands share."""

import os
import pickle
import sys
from pathlib import Path

import pytest
from sklearn.svm import SVC

from selftests.helpers import ROOT, SMALL_SELECTION, run_cli, run_command
from selftests.mutants.planting import create_python
from svc_conformance import __version__
from svc_conformance.checks.known import DEFECTS
from svc_conformance.cli.main import build_parser


def test_version_is_printed(tmp_path):
    result = run_cli("--version", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, f"svc-conformance {__version__}\n")


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("check m.pkl --data a.csv --data b.csv", "--data"),
        ("check m.pkl --baseline=1.8.0 --baseline 1.9.1", "--baseline"),
        ("run --seed 0 --seed 1", "--seed"),
        ("run --subject 1.8.0 --subject 1.9.1", "--subject"),
        ("replay failures --model a.pkl --model b.pkl", "--model"),
        ("matrix 1.8.0 -k rbf -k poly", "-k"),
        ("bisect f.json --releases 1.8.0 --releases 1.9.1", "--releases"),
    ],
)
def test_repeated_single_valued_option_is_a_usage_error(command, option, capsys):
    with pytest.raises(SystemExit, match="2"):
        build_parser().parse_known_args(command.split())
    assert f"argument {option}: may be given only once" in capsys.readouterr().err


def test_repeatable_options_accumulate():
    command = "check m.pkl --data a.csv --drop-column id --drop-column y --with six --with lz4"
    args = build_parser().parse_args(command.split())
    assert args.data == Path("a.csv")
    assert args.drop_columns == ["id", "y"]
    assert args.packages == ["six", "lz4"]


def save_model(path):
    path.write_bytes(pickle.dumps(SVC(kernel="linear").fit([[0], [1], [3]], [0, 1, 1])))
    return path.name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file_name", "encoding"),
    [("модель.pkl", "cp1252"), (os.fsdecode(b"mod\xe8le.pkl"), "utf-8:strict")],
    ids=["cyrillic", "latin-1"],
)
def test_unencodable_model_name_is_escaped_in_the_terminal(file_name, encoding, tmp_path):
    name = save_model(tmp_path / file_name)
    result = run_cli("check", name, cwd=tmp_path, env={"PYTHONIOENCODING": encoding})
    assert result.returncode == 0, result.output
    assert name.encode("ascii", "backslashreplace").decode() in result.stdout


@pytest.mark.slow
def test_latin_1_model_name_is_escaped_in_output_files(tmp_path):
    name = save_model(tmp_path / os.fsdecode(b"mod\xe8le.pkl"))
    options = ["--report=r.json", "--report=r.html", "--save-baseline=b.json"]
    result = run_cli("check", name, *options, cwd=tmp_path)
    assert result.returncode == 0, result.output
    for report_name in ("r.json", "r.html"):
        assert "udce8le.pkl" in (tmp_path / report_name).read_text("utf-8")
    result = run_cli("check", name, "--baseline=b.json", cwd=tmp_path)
    assert result.returncode == 0, result.output


@pytest.mark.slow
def test_warnings_as_errors_with_a_subject_outside_the_checkout(tmp_path):
    python = create_python(tmp_path / "outside", "")
    arguments = [
        "--subject",
        python,
        "-W",
        "error",
        "-k",
        SMALL_SELECTION,
        f"--failures={tmp_path}",
    ]
    result = run_command(sys.executable, "-m", "pytest", *arguments, cwd=ROOT)
    assert result.returncode == 0, result.output
    assert ": conforms" in result.stdout


def test_defects_command_lists_every_known_defect_with_its_summary(tmp_path):
    process = run_cli("defects", cwd=tmp_path)
    assert process.returncode == 0, process.output
    lines = {line.split()[0]: line for line in process.stdout.splitlines() if line}
    for name, defect in DEFECTS.items():
        assert lines[name].endswith(defect.summary)
    assert " the port onnx " in lines["onnx-break-ties"]
