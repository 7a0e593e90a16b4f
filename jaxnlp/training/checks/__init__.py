"""Noticing that a run would give a wrong result, before it starts or as soon as it does."""
