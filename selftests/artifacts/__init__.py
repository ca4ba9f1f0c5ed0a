"""Self-tests of `svc_conformance.artifacts`."""
