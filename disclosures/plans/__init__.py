"""A study's plan, which a steward approves once for all that it will ask."""
