"""Self-tests of `svc_conformance.engine`."""
