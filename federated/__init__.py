"""Reserved for federated training. It exists so that its place in the import order is checked."""
