"""A job carried out on one machine: its plan, its steps, and the ledger of what they filled."""
