"""From labelled texts to a classifier. Start with `train.py`."""
