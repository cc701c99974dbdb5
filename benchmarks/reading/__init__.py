"""Reading tables, and checking them against a schema."""
