"""Makes `pytest` in this checkout the gate: options, subject, search and summary."""

pytest_plugins = ["svc_conformance.pytest_plugin.plugin"]
