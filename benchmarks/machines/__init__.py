"""inpp on the networks and machines that hospitals have."""
