"""What the owner's halves of boxes and tallies share."""
