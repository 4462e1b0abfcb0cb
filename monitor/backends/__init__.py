"""What answers count requests: the local ledger, or a user's own engine."""
