"""Self-tests of `svc_conformance.expressions`."""
