"""Learning from noisy tallies, with numpy and scipy alone."""
