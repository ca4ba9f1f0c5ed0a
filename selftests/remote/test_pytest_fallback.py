"""The replacement for pytest in a subject that lacks it behaves as pytest does."""

import pytest

from svc_conformance.remote import pytest_fallback


@pytest.mark.parametrize("module", [pytest, pytest_fallback])
def test_exception_info_matches_only_a_pattern_in_the_message(module):
    with module.raises(ValueError, match="ab") as exception_info:
        raise ValueError("abc")
    assert exception_info.match("b.")
    with pytest.raises(AssertionError):
        exception_info.match("d")
