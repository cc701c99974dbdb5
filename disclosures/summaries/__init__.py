"""Histograms of each column, for Table 1."""
