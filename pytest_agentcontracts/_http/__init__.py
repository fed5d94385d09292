"""How HTTP requests reach the fakes, and the guard that keeps all others on this machine."""
