"""Anthropic Messages, direct or through Bedrock and Vertex."""
