"""Pooled regression: logistic regression on all clients' rows, by Newton steps on their sums."""
