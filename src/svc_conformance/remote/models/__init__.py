"""The functions that load, inspect and call a saved model inside a subject."""
