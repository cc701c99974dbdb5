"""What the ServerApp does for a run."""
