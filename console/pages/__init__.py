"""A file for each of the console's pages, with what it shows and what can be done on it."""
