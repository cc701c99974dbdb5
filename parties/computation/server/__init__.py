"""The listening socket: who may call what, and the handlers that answer."""
