"""The anthesis command."""
