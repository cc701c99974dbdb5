"""Learning from the classes that a record is not: MCL and MCUL."""
