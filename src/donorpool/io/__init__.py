"""Reading frames and files as tables, and writing them back with their gaps filled."""
