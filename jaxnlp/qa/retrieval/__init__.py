"""Finding the passages of many documents that are worth reading for a question."""
