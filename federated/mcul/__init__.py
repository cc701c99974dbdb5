"""A run without noise, which trains the network. Its clients' side is in `federated.client`."""
