"""What the ClientApp does on a node."""
