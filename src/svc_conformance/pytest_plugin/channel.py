"""The keys under which the controller and its workers exchange data through pytest and xdist."""

# In xdist's `workerinput`.
SEED_KEY = "gate seed"
SHARED_DIRECTORY_KEY = "gate directory"
# In xdist's `workeroutput`.
STARTUP_ERROR_KEY = "gate startup error"
# Attributes of a gate test's report, which reach the controller even from another machine.
BATCH_REPORT_KEY = "gate_batch_report"  # a BatchReport as JSON, or ""
CHECK_KEY = "gate_check"  # the check of the test's property, or ""
ERROR_KEY = "gate_error"  # why the test could not finish, or ""
USER_PROPERTY_KEY = "gate_user_property"  # the id of the test's property, unless it is built in
GROUP_KEY = "gate_group"  # the test's xdist group, or ""
# The skip reason of a test whose property made no decided assertion.
UNDECIDED_REASON = "no case of this batch decides it"
