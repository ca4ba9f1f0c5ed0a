"""Self-tests of `svc_conformance.subjects`."""
