"""The questions users ask of a trace."""
