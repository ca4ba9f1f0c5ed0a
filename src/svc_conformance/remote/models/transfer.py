"""Flattening nested dicts of arrays, so that one reply can carry them."""

from typing import Any

from scipy import sparse


def flatten_tree(tree: Any) -> dict[tuple[str, ...], Any]:
    """Return the leaves of nested dicts by key path. A sparse matrix becomes its CSR arrays."""
    if sparse.issparse(tree):
        rows = tree.tocsr()
        tree = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
        tree["shape"] = rows.shape
    if not isinstance(tree, dict):
        return {(): tree}
    return {(key, *path): leaf for key in tree for path, leaf in flatten_tree(tree[key]).items()}
