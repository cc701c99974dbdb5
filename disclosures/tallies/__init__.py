"""Noisy counts, in two uploads."""
