"""Differential privacy in words: a request, a budget, and a model's guarantee."""
