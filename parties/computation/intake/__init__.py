"""Taking in uploads. Nothing is stored until all of it has passed."""
