"""The other party of a turn that takes several calls on the driver: an owner who answers, a chat platform.

A contract makes one call of ``run`` and gets one outcome, so every contract and invariant applies unchanged.
"""
