"""Cache mechanics and timing. Knows no provider name and no price."""
