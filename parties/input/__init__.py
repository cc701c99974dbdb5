"""The input party: an owner's daemon, and the commands of its data steward."""
