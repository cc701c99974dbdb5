"""The results party: it verifies models, and predicts with them."""
