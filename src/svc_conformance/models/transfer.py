"""Fetching nested dicts of arrays and sparse matrices from a subject, in one request."""

from pathlib import Path
from typing import Any

from scipy import sparse

from ..expressions.expression import UNKNOWN, Expression, build_remote
from ..remote.models.transfer import flatten_tree
from ..subjects.session import Session

REQUEST_TIMEOUT = 600.0  # seconds, which must allow for loading a large model


def fetch_tree(session: Session, tree: Expression, name: str) -> Any:
    """Evaluate `tree`, a nested dict or one leaf, in `session` as the variable `name`."""
    return unflatten_tree(session.call_remote(build_remote(flatten_tree)(tree), name).value)


def unflatten_tree(leaves: dict[tuple[str, ...], Any]) -> Any:
    """Return the nested dicts that `flatten_tree` turned into `leaves`."""
    if () in leaves:
        leaf = leaves[()]
        is_string = leaf is not None and leaf.dtype.kind == "U" and not leaf.ndim
        return leaf.item() if is_string else leaf
    subtrees: dict[str, dict[tuple[str, ...], Any]] = {}
    for path, leaf in leaves.items():
        subtrees.setdefault(path[0], {})[path[1:]] = leaf
    tree = {key: unflatten_tree(subtree) for key, subtree in subtrees.items()}
    if "indptr" in tree:
        return sparse.csr_array((tree["data"], tree["indices"], tree["indptr"]), tree["shape"])
    return tree


def create_path_expression(path: Path, name: str) -> Expression:
    """Return an expression for `path` as the variable `name`, a failure script's argument."""
    return Expression(UNKNOWN, "{}", str(path), name=name)
