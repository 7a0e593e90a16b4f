"""Model folders, tensors, and checkpoints from the Hugging Face hub."""
