"""Names of session variables that one module assigns and another matches.

A known defect selects calls and values by name, so a name that differed between a property and
`known/` would disable the defect's excuse without any error.
"""

ARGUMENT_PREFIX = "given_"  # followed by "X", "y", "sample_weight" or "queries"
ESTIMATOR = "estimator"  # the constructor's result
PORT_MODEL = "handed"  # the copy of the fitted model that a port evaluates
# A script writes out a variable with one of these prefixes where it is used, if that is only once.
INLINED_VARIABLE_PREFIXES = (ARGUMENT_PREFIX, ESTIMATOR, PORT_MODEL)

FITTED_MODEL = "model"  # the result of the case's `fit` call
MEMORY_MAPPED_MODEL = "mapped"
EARLIER_MODEL = "earlier"  # an estimator after its fit on an unrelated problem
RECONFIGURED_MODEL = "reconfigured"  # the same estimator after a second fit, on the case
# The outcome of a fit with one sample weight too many. Failure files store it as a cause.
EXTRA_WEIGHT_OUTCOME = "a_weight_too_many"
REJECTED_OUTCOME = "refused"  # the expected value of such an outcome
# The indices of the training rows that predictions read. It is only the key of a correction.
PREDICTION_ROW_INDICES = "rows read"


def format_member_variable(model_variable: str, member: str) -> str:
    """Return the variable name for `member`, an attribute or output of `model_variable`."""
    return f"{model_variable}_{member}"
