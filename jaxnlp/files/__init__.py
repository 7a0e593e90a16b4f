"""Bytes to text, tables and labelled texts; model folders; files written whole or not at all."""

from jaxnlp.files.tables.examples import LabelledTexts
from jaxnlp.files.tables.labelled import read_labelled
from jaxnlp.files.tables.options import LabelOptions, TableOptions

__all__ = ["LabelOptions", "LabelledTexts", "TableOptions", "read_labelled"]
