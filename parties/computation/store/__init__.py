"""All that the computation party keeps: its home, its database and the files that it names."""
