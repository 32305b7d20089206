"""Plain values shared by every other package."""
