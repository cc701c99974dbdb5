"""All that stands between an owner's records and the wire: encoders, policy, ledger and risk."""
