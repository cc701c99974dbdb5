"""Which record a row is, and whose."""
