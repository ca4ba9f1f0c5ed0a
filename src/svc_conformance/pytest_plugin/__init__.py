"""The pytest plugin: options, test collection, and the worker and controller roles."""
