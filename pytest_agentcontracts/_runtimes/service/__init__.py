"""A runtime behind an HTTP endpoint: an ASGI application, or a command that serves one."""
