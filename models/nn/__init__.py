"""Networks: one definition, and one loop that trains it."""
