"""Running text: corpora, and the documents that questions are asked of."""
