"""The runtime as several processes on one store."""
