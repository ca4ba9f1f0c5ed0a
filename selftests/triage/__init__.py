"""Self-tests of `svc_conformance.triage`."""
