"""Training on a table, scoring one and labelling one: each classify command as one call."""
