"""Differential privacy: what tallies cost in accuracy and time, and whether the claim holds."""
