"""The kinds of party. Each is its own process, and none imports another."""
