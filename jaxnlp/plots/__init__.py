"""Arrays and labels to figures and self-contained pages."""
