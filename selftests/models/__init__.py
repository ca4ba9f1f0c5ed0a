"""Self-tests of `svc_conformance.models`."""
