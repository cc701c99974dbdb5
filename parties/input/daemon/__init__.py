"""The owner's daemon."""
