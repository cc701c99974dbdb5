"""Joining several owners' draft schemas, without their data."""
