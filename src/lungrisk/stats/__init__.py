"""Statistics that the methods share."""
