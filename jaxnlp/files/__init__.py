"""Bytes to text, tables and labelled texts; model folders; files written whole or not at all."""

from jaxnlp.files.labelled import LabelledTexts, read_labelled
from jaxnlp.files.options import LabelOptions, TableOptions

__all__ = ["LabelOptions", "LabelledTexts", "TableOptions", "read_labelled"]
