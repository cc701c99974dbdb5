"""The computation party's side of a federated run."""
