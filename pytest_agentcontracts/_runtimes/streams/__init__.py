"""Readers of the protocols in which runtimes talk to their callers. Each gives the same few events."""
