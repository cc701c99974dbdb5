"""The ways of releasing, one to a file."""
