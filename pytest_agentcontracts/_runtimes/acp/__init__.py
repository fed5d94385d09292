"""``--agent-acp``: a whole agent, unmodified, behind the Agent Client Protocol.

``recipe`` says how to start it, ``launcher`` stands for it as a driver, and ``agent`` is one incarnation: a
process tree and our conversation with it. Only ``recipe`` can be imported without the extra ``acp``.
"""
