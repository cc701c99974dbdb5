"""An owner's part in a federated run or a pooled regression."""
