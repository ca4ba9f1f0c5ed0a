"""The entry point of `python -m svc_conformance`."""

from .cli.main import main

raise SystemExit(main())
