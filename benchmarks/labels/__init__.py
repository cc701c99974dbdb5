"""Learning from label sets."""
