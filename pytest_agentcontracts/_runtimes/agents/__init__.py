"""A whole agent, unmodified, that a recipe starts. This is what ``acp`` and ``headless`` have in common.

``recipe`` says how to start it, ``launcher`` stands for it as a driver, and ``program`` is one incarnation.
"""
