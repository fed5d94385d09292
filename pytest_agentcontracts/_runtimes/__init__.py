"""Drivers, and the ways in which one life of a runtime is run."""
