"""The scripted tools behind a real MCP server, on stdio and on Streamable HTTP.

``fake`` is what contracts and adapters see, and ``sessions`` has the two transports. Only ``server``, which
is the official SDK's, needs the extra ``acp``.
"""
