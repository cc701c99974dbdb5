"""The one way out of an owner's home."""
