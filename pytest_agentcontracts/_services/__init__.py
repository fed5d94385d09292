"""The fakes that every world has: the model provider, tools, the store and the owner."""
