"""Steps that need the rounds of every file at once."""
