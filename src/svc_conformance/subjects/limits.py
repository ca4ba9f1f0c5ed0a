"""The gate's timeouts and work limits for each kind of subject."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunLimits:
    """The limits on time, hangs and shrinking that the gate applies to one kind of subject."""

    # Seconds for a small case once a hang is confirmed. The default is 50 times a typical run.
    short_timeout: float = 0.25
    max_hangs_per_batch: int = 1
    max_shrinks: int = 12  # in one worker, apart from known defects
    max_shrinks_per_group: int = 3
    # Whether the subject may have so many faults that equal conditions imply no common cause.
    expects_many_faults: bool = False
    samples_outputs: bool = True  # False if one call gives every output
    work_per_entry: int = 0  # what each entry of X adds to the work that scales a timeout
    needs_warm_up: bool = False  # the first call may compile code or start a virtual machine


SCIKIT_LEARN_LIMITS = RunLimits()
# A port may generate code for each entry of the support vectors.
PORT_LIMITS = RunLimits(samples_outputs=False, work_per_entry=2000, needs_warm_up=True)
# A drop-in's solver may be much slower than libsvm, and a hang must not hide its other faults.
DROP_IN_LIMITS = RunLimits(
    short_timeout=2.0,
    max_hangs_per_batch=10,
    max_shrinks=30,
    max_shrinks_per_group=1,
    expects_many_faults=True,
)
