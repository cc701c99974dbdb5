"""The report of a whole study, in the order of the TRIPOD+AI checklist."""
