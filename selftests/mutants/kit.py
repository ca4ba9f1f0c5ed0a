"""The decorators that define mutants.

A mutant is a function that patches scikit-learn in the running process, and its name is its id. It
imports scikit-learn in its body, so that listing the mutants stays cheap. Its docstring describes
the fault and the inputs that trigger it. Its module is its topic. Helpers that several topics share
are in `patching.py`.
"""

import functools

MUTANTS = {}
HARMLESS = {}
RAISING_MUTANTS = set()  # the names of the mutants that the check `valid-input` may catch


def mutant(plant):
    """Register and return `plant`, a function that injects a fault that the gate must report."""
    assert plant.__name__ not in MUTANTS, f"duplicate mutant name: {plant.__name__}"
    MUTANTS[plant.__name__] = plant
    return plant


def raising_mutant(plant):
    """Register and return `plant`, whose intended fault is an exception on valid input."""
    RAISING_MUTANTS.add(plant.__name__)
    return mutant(plant)


def harmless(plant):
    """Register and return `plant`, which makes a conforming change that the gate must pass."""
    HARMLESS[plant.__name__] = plant
    return plant


def wrap_function(owner, name):
    """Return a decorator that installs its function as the attribute `name` of `owner`.

    The function receives the original attribute, followed by the arguments of the call.
    """

    def install_wrapper(replacement):
        original = getattr(owner, name)

        @functools.wraps(original)
        def call_replacement(*args, **kwargs):
            return replacement(original, *args, **kwargs)

        setattr(owner, name, call_replacement)

    return install_wrapper
