"""All that a steward can see and decide, whatever the front end."""
