"""A model's performance at a site that it has not learned from."""
