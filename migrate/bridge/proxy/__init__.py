"""The HTTP proxy, its upstream connections, and the child process of `run`."""
