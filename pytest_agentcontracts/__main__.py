"""``python -m pytest_agentcontracts`` is the ``agentcontracts`` command."""

from ._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
