"""The rules for summaries and figures that leave: of whom they are, and in what cells."""
