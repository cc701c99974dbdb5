"""What an owner remembers: all that has left, and the records that it stood for."""
