"""`python -m hsamd`."""

from hsamd.cli import main

raise SystemExit(main())
