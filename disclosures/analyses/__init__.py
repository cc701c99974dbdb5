"""Tallies for one analysis that has its own outcome or subgroup."""
