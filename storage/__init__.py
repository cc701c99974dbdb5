"""Atomic files, packed arrays, format versions and migrations, and the errors that users see."""
