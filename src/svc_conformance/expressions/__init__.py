"""Calls on a subject as Python source: a script shows the same lines that the subject runs."""
