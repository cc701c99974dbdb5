"""What the owner's halves of summaries and validation share."""
