"""An owner's side of differential privacy: whom it reads, what it pays, and its tallies."""
