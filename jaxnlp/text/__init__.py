"""Strings to integer arrays, on the host and without a Python loop per token."""

from jaxnlp.text.ngrams import Characters, Words
from jaxnlp.text.tfidf import Tfidf, TfidfConfig

__all__ = ["Characters", "Tfidf", "TfidfConfig", "Words"]
