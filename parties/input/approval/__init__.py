"""From a study's request to a release in the ledger: the draft, its report, and the yes."""
