"""The owner's half."""
