"""pytest's `-k`, applied to each combination of a property and a cell of the design.

A cell is a family, an estimator, a kernel and a container, such as `ties-SVC-rbf-dense`. A test
runs one property on a batch of many cells, so its name holds none of these. `-k` behaves as if
there were one test for each cell.
"""

import re
from collections.abc import Collection
from functools import cache

from ..checks.registry import Property

TOKEN_PATTERN = re.compile(r"[^\s()]+")
OPERATORS = ("and", "or", "not")


class KeywordSelection:
    """A `-k` expression. `cells` are all the cells of the design."""

    def __init__(self, expression: str, cells: Collection[str]) -> None:
        self.expression = expression.strip()
        self.keywords = frozenset(TOKEN_PATTERN.findall(expression)).difference(OPERATORS)
        # `ties` names a family, and must not match the check `break-ties`.
        cell_tokens = {token for cell in cells for token in cell.lower().split("-")}
        self.property_keywords = frozenset(
            keyword for keyword in self.keywords if keyword.lower() not in cell_tokens
        )

    def is_selected(self, property_: Property, cell: str) -> bool:
        if not self.expression:
            return True
        return evaluate_expression(self.expression, self.match_keywords(property_, cell))

    def match_keywords(self, property_: Property, cell: str) -> frozenset[str]:
        """Return the keywords that occur in a name of `property_`, or in `cell`."""
        names = property_.selection_names
        return find_keywords(names, self.property_keywords) | find_keywords(cell, self.keywords)


@cache
def find_keywords(text: str, keywords: frozenset[str]) -> frozenset[str]:
    """Return the `keywords` that are substrings of `text`, ignoring case."""
    return frozenset(keyword for keyword in keywords if keyword.lower() in text.lower())


@cache
def evaluate_expression(expression: str, matched_keywords: frozenset[str]) -> bool:
    """Return the value of the `-k` `expression` if exactly `matched_keywords` are true."""

    def substitute_token(match: re.Match[str]) -> str:
        return match[0] if match[0] in OPERATORS else str(match[0] in matched_keywords)

    # Only pytest's operators, parentheses, True and False reach `eval`.
    try:
        return bool(eval(TOKEN_PATTERN.sub(substitute_token, expression)))
    except SyntaxError, TypeError:
        return False  # pytest reports the syntax error
