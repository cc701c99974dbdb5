"""Ranges around groups of records."""
