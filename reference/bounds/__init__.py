"""Bounds on the difference between two correct floating-point evaluations of the reference.

Every bound covers the subject's rounding and the reference's together, in any order of summation.
An infinite bound means that the value is undecided. docs/numerics.md gives the derivations.
"""
