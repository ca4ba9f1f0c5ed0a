"""Runs cases on a subject, and shrinks and replays their failures. It does not import pytest."""
