"""Self-tests of `svc_conformance.reference`."""
