"""Pooled regression: the logistic regression of all clients' rows, by Newton steps on their sums."""
