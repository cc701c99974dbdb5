"""Data dictionaries, REDCap's or a plain sheet, and the schemas that they give."""
