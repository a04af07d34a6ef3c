"""Box files."""
