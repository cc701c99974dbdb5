"""A run with differential privacy for each person. The server imports all of it but `noise`."""
