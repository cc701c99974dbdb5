"""A whole study on one machine, with every party as a real process."""
