"""What a driver's ``upstreams`` name: fake HTTP services, and proxies to real ones on this machine."""
