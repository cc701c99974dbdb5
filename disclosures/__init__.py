"""The kinds of thing that an owner can send. Each has a folder."""
