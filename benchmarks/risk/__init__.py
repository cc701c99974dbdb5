"""What releases give away, and what measuring that costs."""
