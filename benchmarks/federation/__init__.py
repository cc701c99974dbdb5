"""Federated runs."""
