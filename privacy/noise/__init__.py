"""Differential privacy: the noise, what it costs, and the budget that pays for it."""
