"""Offline simulator of LLM prompt caching, with an accounting ledger."""
