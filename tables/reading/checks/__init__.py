"""Whether a table fits a schema: what is wrong with each column, and the option that mends it."""
