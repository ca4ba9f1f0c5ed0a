"""The output of a run: failure files, reproduction scripts, messages and reports."""
