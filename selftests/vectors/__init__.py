"""Self-tests of `svc_conformance.vectors`."""
