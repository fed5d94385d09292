"""``--agent-acp``: a whole agent behind the Agent Client Protocol. It needs the extra ``acp``."""
