"""``--agent-cli``: a whole agent that is started for each prompt, prints its answer, and exits."""
