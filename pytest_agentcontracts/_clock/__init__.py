"""Virtual time for every thread and event loop of a runtime.

Start with ``clock``, which decides who runs and when time moves. ``managed`` is a thread as the clock sees
it. ``locks``, ``threads``, ``loops``, ``sockets`` and ``subprocesses`` are stand-ins that show the clock each
kind of wait, and ``patches`` puts them in place. ``outside`` decides how long to wait for what the clock does
not govern, from what ``peers`` and ``system`` can see of it.
"""
