"""The options of each call, whose docstring is its command's help. These modules load no numpy."""
