"""A study under seeded faults, and the promises that must hold through them."""
