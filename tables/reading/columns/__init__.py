"""A table's columns in a schema's terms: numbers, categories and labels."""
