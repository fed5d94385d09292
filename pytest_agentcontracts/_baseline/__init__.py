"""Known violations: the file that lists them, and how a run brings it up to date."""
