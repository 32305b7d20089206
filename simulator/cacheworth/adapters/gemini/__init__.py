"""The native Gemini API, on Google AI and Vertex."""
