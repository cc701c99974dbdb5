"""A noisy kind that inpp lacks: how many people have a missing value in each column."""
