"""Today's speed beside that of the first release."""
