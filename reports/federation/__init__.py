"""What a model's card says of the federated run that made it."""
