"""The scripted tools behind a real MCP server, on stdio and on Streamable HTTP.

``fake`` is what contracts and adapters see, ``server`` speaks the protocol, and ``sessions`` has the two
transports.
"""
