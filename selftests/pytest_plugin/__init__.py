"""Self-tests of `svc_conformance.pytest_plugin`."""
