"""The table of who was in a study, and the validation of its model, in words and pages."""
