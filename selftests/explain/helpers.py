"""Explaining a row in the test's own process."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import sparse

from selftests.models.helpers import save_model
from svc_conformance.explain.model_sections import build_document
from svc_conformance.explain.saved_model import load_predictor, read_row, trace_batch
from svc_conformance.explain.text import render_text
from svc_conformance.explain.verdict import decide_trace_verdict


def save_rows(rows, directory):
    """Save `rows` in `directory`, in a format that suits their type, and return the path."""
    if isinstance(rows, pd.DataFrame):
        rows.to_csv(path := directory / "rows.csv", index=False)
    elif sparse.issparse(rows):
        sparse.save_npz(path := directory / "rows.npz", rows)
    else:
        np.save(path := directory / "rows.npy", rows)
    return path


def summarize_trace(trace, verdict):
    """Return `trace` with its document, exit status, line count and single-spaced text."""
    document = build_document(trace, verdict)
    text = render_text(document)
    return SimpleNamespace(
        trace=trace,
        document=document,
        exit_status=verdict.exit_status,
        line_count=len(text.splitlines()),
        text=" ".join(text.split()),
    )


def explain_row(subject, directory, estimator, rows, row_number):
    """Return the `summarize_trace` result for `estimator` on the 1-based `row_number` of `rows`.

    `rows` is a table or the path of a data file.
    """
    model, _ = load_predictor(subject, save_model(estimator, directory / "model.joblib"))
    path = rows if isinstance(rows, Path) else save_rows(rows, directory)
    trace = trace_batch(model, read_row(model, path, row_number, [])[0], 0, [])
    return summarize_trace(trace, decide_trace_verdict(trace))
