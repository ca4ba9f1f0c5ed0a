"""The pandas options under which tables are built in the suite's own process."""

from typing import Any


def use_python_strings() -> Any:
    """Return a context manager in which pandas stores text as dtype `str`, without pyarrow.

    pandas selects Arrow storage if pyarrow is installed. Arrow has a different regular expression
    engine and rejects lone surrogates, so results would depend on the environment.
    """
    import pandas as pd

    # pandas 3 infers `str` by default, and deprecates the option.
    inference = ("future.infer_string", True) if pd.__version__.startswith("2.") else ()
    return pd.option_context("mode.string_storage", "python", *inference)
