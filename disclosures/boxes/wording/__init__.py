"""What a steward reads."""
