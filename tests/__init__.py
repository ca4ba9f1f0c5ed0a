"""The properties of a conforming SVC, with one module for each group.

A property is a function of `svc`, a CheckContext for a model that the subject has fitted on a drawn
case. Its attributes and outputs are Expressions: values with the source that computed them, so that
a failed assertion can be printed as a script. A plain function that is passed to `svc.call_remote`
or `svc.store_remote` runs inside the subject, on any Python from 3.6 on. All such functions share
one namespace there, so their names must be unique. `test_given.py` holds ordinary Hypothesis
tests instead, and `test_user_properties.py` runs the properties of `--properties`.

`-k` matches substrings of a property's function name. So that name must not contain the name of
another check or module, or of a family, estimator, kernel or container.
"""

# If one fault fails several properties, it is reported under the earliest of their groups.
GROUP_ORDER = [
    "decisions",
    "attributes",
    "training",
    "probability",
    "calibrator",
    "life",
    "second_fit",
    "side_effects",
    "wrappers",
    "refusals",
]
