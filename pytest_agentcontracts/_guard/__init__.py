"""Keeps all that a run starts on this machine: Python, native code, children and static binaries alike.

A seccomp filter stops each system call that names a network address, and hands it to the *supervisor*, a
small process outside every scenario's tree. That reads the address, and lets the call go on or fails it as a
closed port would. A thread needs no privilege to take the filter, passes it on to every thread and process
that it starts, and can never drop it. If the supervisor dies, those calls fail.

It stops accidents, and is no defence against a program that means to get out. Such a program could change an
address after the supervisor has read it, or ask a local daemon to connect for it.

``control`` is pytest's end, and ``refusals`` is the record of what was refused. The other modules also run in
the supervisor, which imports nothing but them and the standard library: ``seccomp`` speaks to the kernel,
``destinations`` reads where a call leads, ``zones`` says which rules apply to whom, and ``lookups`` learns
the name in a DNS query.
"""
