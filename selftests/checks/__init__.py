"""Self-tests of `svc_conformance.checks`."""
