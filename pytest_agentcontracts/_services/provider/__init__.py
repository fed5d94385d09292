"""The scripted model provider: one byte-level service, and the front ends that lead to it."""
