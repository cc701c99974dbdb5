"""What an owner keeps: its policy, its table, its ledger and its studies."""
