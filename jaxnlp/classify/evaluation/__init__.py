"""Judging a trained classifier: its scores, its explanations and the report."""
