"""Self-tests of `svc_conformance.remote`."""
