"""One clock for all that a scenario starts: Python's threads and event loops, native code, and processes.

Start with ``clock``, which decides who runs and when time moves.

Python's waits reach it through stand-ins. ``managed`` is a thread as the clock sees it. ``locks``,
``threads``, ``loops``, ``sockets`` and ``subprocesses`` each show it one kind of wait, and ``patches`` puts
them in place.

All other waits reach it through libc. ``library/`` is loaded into each process by ``preload``, and shares a
``page`` with the clock. ``tree`` watches those processes and threads, by what ``system`` shows of them.

``outside`` decides how long to wait for what neither way reaches, such as a static binary or a server of the
user's own.
"""
