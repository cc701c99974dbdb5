"""The steward's web application. It routes, calls the steward, and shows."""
