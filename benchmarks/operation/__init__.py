"""Scale, speed and faults of the running parties."""
