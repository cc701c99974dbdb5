"""Telling the steward, by e-mail or by the owner's own command, that something needs them."""
