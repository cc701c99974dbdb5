"""A model's right answers on the held-out rows."""
