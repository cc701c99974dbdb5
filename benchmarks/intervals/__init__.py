"""Learning from boxes."""
