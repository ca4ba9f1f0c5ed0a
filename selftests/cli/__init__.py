"""Self-tests of `svc_conformance.cli`."""
