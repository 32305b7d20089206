"""Small synthetic samples and scenario files."""
