"""OpenAI Chat Completions and Responses, and the dialects of Chat."""
