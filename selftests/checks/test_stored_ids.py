"""Ids that users' files store keep their spelling. New ids may be added, but none removed."""

import pytest

from svc_conformance.checks.known import DEFECTS
from svc_conformance.checks.registry import load_properties
from svc_conformance.remote.estimators import CALLABLES
from svc_conformance.validation import STEPS_BY_ARGUMENT

PROPERTY_IDS = """
    alone attribute_shapes attributes_kept bad_fits bad_queries binary binary_with_other_shape
    box calibration calls_return classes cloned coef coef_is_read_only convergence data_seen
    early_stop early_stop_warns equality finite fit_returns folds_are_a_permutation global_state
    held held_over_a_fit infeasible_nu inputs_kept intercept iterations kkt log_probability
    memory_mapped no_attributes_before_fit no_coef no_crash no_hang nudged nudged_linear
    one_vs_one one_vs_rest output_shapes parameters_kept pickled predict probability
    probability_methods_match_parameter quiet rebuffed reconfigured refitted rescaled reseeded
    result_formats retuned reused score shuffled signs support support_counts switched threads
    tie_breaking wrapped
    calibrator_folds_isotonic calibrator_folds_platt calibrator_folds_temperature
    calibrator_label_isotonic calibrator_label_platt calibrator_label_temperature
    calibrator_optimum_isotonic calibrator_optimum_platt calibrator_optimum_temperature
    calibrator_proba_isotonic calibrator_proba_platt calibrator_proba_temperature
"""
CHECK_IDS = """
    binary box break-ties calibration classes coef convergence crash equality fit-record hang
    in-wrappers inputs-kept intercept invalid-input kkt late-parameters log-probability
    memory-map one-vs-one one-vs-rest pickle predict probability row-alone score second-fit
    shapes shared-state signs support valid-input
    calibrator-folds calibrator-label calibrator-optimum calibrator-proba
"""
DEFECT_IDS = """
    categorical-booleans constant-data-gamma duplicate-entries empty-sparse-fit
    empty-sparse-model infinite-c list-has-no-shape memory-mapped-probability model-of-nans
    nu-at-limit numeric-string-class-weight nusvc-class-weight onnx-break-ties
    read-only-unsorted sparse-variance-cancels sparse-variance-negative stale-feature-count
    stopped-while-shrunk strided-sample-weight weightless-class zero-class-weight
    zero-weight-support
    held-out-class-weight temperature-class-weight saturated-sigmoid unscaled-sigmoid
    unweighted-folds unweighted-priors
"""
ARRAY_FORM_IDS = """
    as_categories as_column as_documents as_list as_mixed_pandas as_numbered_pandas as_objects
    as_pandas backwards byte_swapped coo_array coo_matrix csc_array csc_matrix csr_array
    csr_matrix duplicates fortran lil_array lil_matrix read_only stored_zeros strided unsorted
"""
SETTING_IDS = """
    assume_finite enable_metadata_routing skip_parameter_validation sparse_interface
    transform_output working_memory
"""
FORM_IDS = {
    "X": ARRAY_FORM_IDS,
    "y": ARRAY_FORM_IDS,
    "sample_weight": ARRAY_FORM_IDS,
    "queries": ARRAY_FORM_IDS,
    "params": "narrow_scalars numpy_scalars",
    "settings": SETTING_IDS,
}
CALLABLE_KERNEL_IDS = "callable_linear callable_rbf"


def test_stored_property_ids_exist():
    assert set(PROPERTY_IDS.split()) <= {property_.id for property_ in load_properties()}


def test_stored_check_ids_exist():
    assert set(CHECK_IDS.split()) <= {property_.check for property_ in load_properties()}


def test_stored_defect_ids_exist():
    assert set(DEFECT_IDS.split()) <= set(DEFECTS)


@pytest.mark.parametrize("argument", FORM_IDS)
def test_stored_form_ids_exist(argument):
    assert set(FORM_IDS[argument].split()) <= set(STEPS_BY_ARGUMENT[argument])


def test_stored_callable_kernel_ids_exist():
    assert set(CALLABLE_KERNEL_IDS.split()) <= set(CALLABLES)
