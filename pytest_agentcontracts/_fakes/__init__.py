"""The fakes that every world has, besides the provider."""
