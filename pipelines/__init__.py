"""What a user runs: the command line, recipes and reports."""
