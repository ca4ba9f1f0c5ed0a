"""End-to-end runs on a sample of the mutants. `python -m selftests.mutants` runs them all."""

import sys

import pytest

from selftests.helpers import run_command, run_gate
from selftests.mutants.kit import HARMLESS
from selftests.mutants.planting import create_mutant_python

pytestmark = pytest.mark.slow

# The `-k` expression selects the tests that detect the mutant, to keep the run short.
SELECTION_BY_MUTANT = {
    "round_sparse_sigmoid_gamma": "decisions and sigmoid and sparse",
    "assign_zero_ovr_vote_to_later_class": "one-vs-rest and ties",
    "shift_last_query_block_by_one_row": "decisions and large_queries and dense",
    "round_sparse_sample_weights_to_float32": "box and ordinary",
    "clamp_tol_without_shrinking": "kkt and ordinary",
    "round_gamma_in_pickle": "pickle and rbf",
    "pad_narrow_sparse_query": "bad_queries and sparse",
    "round_coef0_in_sparse_predict_proba": "probability and poly and sparse",
    "retain_verbosity_across_fits": "test_quiet",
    "return_writable_coef": "test_coef_is_read_only and ordinary and linear",
    "return_writable_sparse_coef": "test_coef_is_read_only and linear and sparse",
    "ignore_coef_assignment": "test_coef_is_read_only and ordinary and linear",
    "expose_n_support_before_fit": "test_no_attributes_before_fit",
    "expose_predict_log_proba_without_probability": "test_probability_methods and ordinary",
    "exclude_first_row_from_platt_shuffle": "test_folds_are_a_permutation and dense and not NuSVC",
    "duplicate_index_in_platt_permutation": "test_folds_are_a_permutation and dense",
    "ignore_weights_in_isotonic_calibrator": "calibrator_optimum_isotonic",
    "stop_temperature_search_early": "calibrator_optimum_temperature",
    "take_median_of_members": "calibrator_proba_platt",
    # These occur where a check could be undecided, or attributed to a known defect.
    "negate_platt_slope": "calibration and calibrated",
    "set_platt_slope_to_nan": "calibration and calibrated",
    "perturb_platt_slope": "calibration and calibrated",
    "ignore_random_state_in_platt_folds": "test_shuffled",
    "raise_on_hard_margin": "kkt and well_posed",
    "report_loose_tol_as_max_iter_stop": "convergence and well_posed",
    "raise_in_ovr_with_zero_weight_class": "decisions and weightless",
    "corrupt_ovr_with_zero_weight_class": "decisions and weightless",
    "remap_support_except_for_precomputed": "support and precomputed",
}


@pytest.mark.parametrize(
    ("name", "selection"), SELECTION_BY_MUTANT.items(), ids=SELECTION_BY_MUTANT
)
def test_mutant_fails_the_gate_and_the_generated_script(name, selection, tmp_path):
    python = create_mutant_python(name, tmp_path)
    result = run_gate("--subject", python, cwd=tmp_path, k=selection)
    assert result.returncode == 1, result.output
    script = (tmp_path / result.report["failures"][0]["path"]).with_suffix(".py")
    assert run_command(python, script, cwd=tmp_path).returncode == 1
    # Unpatched scikit-learn fails the cases of these mutants too.
    if not name.endswith(("zero_weight_class", "except_for_precomputed")):
        assert run_command(sys.executable, script, cwd=tmp_path).returncode == 0


def test_one_mutant_gives_one_failure_with_its_condition(tmp_path):
    python = create_mutant_python("round_sparse_sigmoid_gamma", tmp_path)
    result = run_gate("--subject", python, cwd=tmp_path, k="ordinary")
    (failure,) = result.report["failures"]
    assert "sparse" in failure["when"]
    assert "kernel='sigmoid'" in failure["when"]
    assert failure["also"]
    assert len(list(tmp_path.glob("failures/*.json"))) <= 3


@pytest.mark.parametrize("name", HARMLESS)
def test_behaviour_preserving_variant_passes_the_gate(name, tmp_path):
    selection = "(ties and dense) or weightless or witness"
    result = run_gate("--subject", create_mutant_python(name, tmp_path), cwd=tmp_path, k=selection)
    assert result.returncode == 0, result.output
