"""Files of word vectors, and the word pairs and analogies that score them."""
