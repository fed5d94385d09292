"""Judging a runtime on its own tools, when it cannot be given the scripted ones.

Scripts and contracts go on naming ``charge`` and ``lookup``. Those are now *roles*, and each is played by one
of the driver's ``own_tools``. ``tool_aliases`` puts the own tool's call on the wire, and puts the role back
into the history that returns. ``functions`` sees a tool run if the driver names its function. For any other,
``runs`` infers that from what it asks of its upstreams, or else from its result. ``survey`` holds what each
tool does when nothing goes wrong.
"""
