"""Tests of the `explain` command."""
