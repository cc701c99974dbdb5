"""What the text of a cell means: a number, a unit, a category or a gap."""
