"""An adapter in another process, which speaks JSON lines on its standard streams."""
