"""A conformance suite for support-vector classifiers.

The public subpackages are `reference` and `strategies`.
"""

import os

__version__ = "0.2.0"

# In a checkout, `reference`, `strategies` and `tests` are siblings of `src`. The symlinks to them
# in this directory are for type checkers, and are plain files in a clone without symlink support.
CHECKOUT_DIRECTORY = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
if os.path.isfile(os.path.join(CHECKOUT_DIRECTORY, "strategies", "families.py")):
    __path__.append(CHECKOUT_DIRECTORY)
