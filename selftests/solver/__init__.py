"""Self-tests of `svc_conformance.solver`."""
