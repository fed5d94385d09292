"""The reference's drivers without `shares_process`, which a subclass does not inherit."""

from agentcontracts_reference.adapter import MAIN

globals().update({one.__name__: type(one.__name__, (one,), {"__module__": __name__}) for one in MAIN})
