"""Tables of texts, labels and questions: reading them, and writing predictions."""
