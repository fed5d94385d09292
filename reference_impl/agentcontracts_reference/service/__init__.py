"""The agent as a service: an ASGI application with a tool of its own, which refunds orders."""
