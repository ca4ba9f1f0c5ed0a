"""Self-tests of `svc_conformance.strategies`."""
