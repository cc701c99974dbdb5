"""The labeller: it holds no features, and says of an owner's records what they are not."""
