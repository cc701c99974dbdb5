"""Describing a study, and validating its model across sites."""
