"""Pretrained transformers for any task: their weights, tokenizers, packing and running."""
