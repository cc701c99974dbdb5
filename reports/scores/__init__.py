"""Scores in words, tables and curves, the same on a page as on a terminal."""
