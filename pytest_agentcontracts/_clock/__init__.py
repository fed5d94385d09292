"""Virtual time for every thread and event loop of a runtime."""
