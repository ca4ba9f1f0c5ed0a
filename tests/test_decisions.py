"""`decision_function` and `predict` match the reference's values for the fitted attributes."""

import numpy as np

from svc_conformance.checks import (
    assert_equal,
    assert_within,
    build_call,
    build_remote,
    for_all,
    reference,
)
from svc_conformance.checks.assertions import are_equal
from svc_conformance.checks.outputs import assert_output, build_reference_tolerance, build_tolerance
from svc_conformance.remote.conversions import as_list, as_pandas
from svc_conformance.strategies.samples import sample_cases

CASES = sample_cases()
HALF_OF_CASES = sample_cases(0.5)  # each further output costs as much as a small fit


@for_all(CASES, "binary", "ovo or ovr", id="binary")
def test_binary_matches_reference(svc):
    """With two classes, `decision_function` is the reference's one column for "ovo" and "ovr"."""
    if svc.n_classes == 2:
        K = svc.kernel_values
        expected = reference.compute_one_vs_one(K, svc.dual_coef_, svc.intercept_, svc.n_support_)
        shapes = dict.fromkeys([svc.params["decision_function_shape"], "ovo", "ovr"])
        for _, observed in svc.iterate_available(svc.decision_function, *shapes):
            assert_within(observed, expected[:, 0], svc.pair_error_bound[:, 0])
            # An estimator's other shape is needed only if a known defect hides the case's.
            if svc.profile.exposes_estimator:
                break


@for_all(CASES, "one-vs-one", "ovo", id="one_vs_one")
def test_one_vs_one_matches_reference(svc):
    """Each pair's value is its kernel sum plus its intercept."""
    if svc.n_classes > 2:
        K = svc.kernel_values
        expected = reference.compute_one_vs_one(K, svc.dual_coef_, svc.intercept_, svc.n_support_)
        assert_within(svc.decision_function("ovo"), expected, svc.pair_error_bound)


@for_all(HALF_OF_CASES, "one-vs-rest", "ovr", id="one_vs_rest")
def test_one_vs_rest_matches_reference(svc):
    """Each class's score is its vote count plus its scaled confidence."""
    if svc.n_classes > 2:
        observed = svc.decision_function("ovr")
        expected = reference.compute_one_vs_rest(svc.pair_values, svc.n_classes)
        assert_output("ovr", observed, expected, build_tolerance(svc))


@for_all(HALF_OF_CASES, "predict", "predict", id="predict")
def test_predict_returns_vote_winner(svc):
    """`predict` returns the first class with the most votes, and never a class of weight zero."""
    observed = svc.predict()
    expected = svc.classes_[reference.find_vote_winner(svc.pair_values, svc.n_classes)]
    assert_output("predict", observed, expected, build_tolerance(svc))
    if svc.case is not None and not svc.problem.is_trained.all():
        assert_equal(build_call(np.isin, observed, svc.y[svc.problem.per_sample_C > 0]).all(), True)


@for_all(
    sample_cases(where=lambda case: case.get_param("break_ties")),
    "break-ties",
    "break_ties",
    id="tie_breaking",
)
def test_tie_breaking_returns_ovr_argmax(svc):
    """With `break_ties`, `predict` returns the first class with the highest one-vs-rest score."""
    observed = svc.predict(break_ties=True)
    if svc.n_classes > 2:
        # The subject's scores, if available, determine the label exactly.
        for _, scores in svc.iterate_available(svc.decision_function, "ovr"):
            assert_equal(observed, svc.classes_[scores.argmax(axis=1)])
            return
    expected = svc.classes_[reference.find_score_winner(svc.pair_values, svc.n_classes)]
    assert_output("break_ties", observed, expected, build_tolerance(svc))


def select_single_rows(queries):
    """Return one-row slices of `queries`: up to four evenly spaced rows, and the sparsest row.

    The first slice selects the last row.
    """
    spaced_indices = np.linspace(queries.shape[0] - 1, 0, 4).round()
    sparsest_index = np.ravel((queries != 0).sum(axis=1)).argmin()
    indices = dict.fromkeys(map(int, [*spaced_indices, sparsest_index]))
    return [slice(index, index + 1) for index in indices]


@for_all(sample_cases(0.08), "row-alone", probe=True, id="alone")
def test_single_row_matches_batch(svc):
    """A query has the same outputs in a single-row call as in its batch, up to rounding error."""
    outputs = svc.list_active_outputs()
    if not svc.profile.exposes_estimator:
        outputs = ["ovo", *outputs]
    for row in select_single_rows(svc.queries.value):
        for name, batch_output in svc.iterate_available(svc.get_output, *outputs):
            raw_output = svc.get_raw_output(name, row)
            row_output = svc.apply_corrections(name, raw_output)
            if row_output.value.size > raw_output.value.size:
                # A known defect's correction returned values for the whole batch.
                row_output = raw_output
                batch_output = svc.get_raw_output(name)
            if are_equal(row_output.value, batch_output.value[row]):
                assert_equal(row_output, batch_output[row])
            else:
                tolerance = build_reference_tolerance(svc, row)
                assert_output(name, row_output, batch_output[row], tolerance)
        outputs = outputs[:1]  # for the other rows, decision values are enough


def build_cyclic_labels(classes, count, add_unknown_label=False):
    """Return `count` labels that cycle through `classes`.

    `add_unknown_label` reverses the order and adds a label outside `classes`, if the dtype allows.
    """
    if add_unknown_label:
        unknown = {"U": [""], "O": [""], "b": [], "u": []}.get(classes.dtype.kind)
        extended = np.append(classes, classes[0] - 1 if unknown is None else unknown)
        classes = extended.astype(classes.dtype)[::-1]
    return classes[np.arange(count) % len(classes)]


def compute_weighted_accuracy(predicted, labels, weights=None):
    return np.average(predicted == labels, weights=weights)


@for_all(sample_cases(0.03), "score", "fit", probe=True, id="score")
def test_score_equals_accuracy(svc):
    """`score` is the fraction of correct labels: unweighted, weighted, and for column input."""
    classes = svc.get_attributes(svc.fitted)["classes_"]
    predicted = svc.get_raw_output(svc.list_active_outputs()[1])
    count = len(predicted.value)
    labels = build_call(build_cyclic_labels, classes, count, False)
    labels_with_unknown = build_call(build_cyclic_labels, classes, count, True)
    weights = build_call(np.linspace, 0.5, count - 0.5, count)
    bound = svc.profile.precision.accumulate_error(4.0)  # the sums are exact

    def assert_score(expected, *arguments):
        queries = svc.build_argument("queries")
        observed = svc.call_remote(svc.fitted.score, queries, *arguments, name="score")
        assert_within(observed, expected, bound)

    def build_accuracy(*arguments):
        return build_call(compute_weighted_accuracy, predicted, *arguments)

    assert_score(build_accuracy(labels), labels)
    assert_score(build_accuracy(labels, weights), labels, weights)
    assert_score(build_accuracy(labels_with_unknown), labels_with_unknown[:, None])
    convert = build_remote(as_pandas if "data frames" in svc.profile.features else as_list)
    assert_score(build_accuracy(labels, weights), convert(labels), convert(weights))
