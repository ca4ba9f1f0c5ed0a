"""Checking a user's saved model, and comparing its outputs across releases."""
