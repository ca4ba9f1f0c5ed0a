"""Tests of the suite itself. They are not shipped."""
