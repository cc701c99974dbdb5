"""Answering a study's questions: a summary of the table, and a model's figures on it."""
