"""The rules for summaries and figures that leave without noise: of whom, and in what cells."""
