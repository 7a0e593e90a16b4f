"""A folder as a table: each file is a text, and the folder that it lies in is its label."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from jaxnlp.errors import FileError, notify, option, some_of
from jaxnlp.files.streams import InputFile, files_under, format_suffix
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.table import Row, Table

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet", ".arrow")
_SPLITS = {"test", "testing", "dev", "val", "valid", "validation", "eval"}


def read_folder(source: InputFile, options: TableOptions, *, labelled: bool) -> Table:
    """Returns a table of the files under a folder, with their labels if those are wanted."""
    files = {file.path.relative_to(source.path): file for file in files_under(source)}
    tables = [str(path) for path in files if format_suffix(path) in _TABLE_SUFFIXES]
    texts = [path for path in files if not path.name.startswith("_")]  # not Spark's _SUCCESS
    if tables and 2 * len(tables) >= len(texts):
        raise FileError(
            f"{source.name} holds tables, not a text in each file: {some_of(tables)}. Name those "
            "to read in place of the folder, or save them as one file"
        )
    if labelled:
        loose = [str(path) for path in files if len(path.parts) == 1]
        if len(loose) == len(files):
            raise FileError(f"{source.name} must hold a folder for each label, or be a file")
        files = {path: file for path, file in files.items() if len(path.parts) > 1}
        if not options.label_columns:
            _refuse_splits(source, files)
        if loose:
            notify(f"{source.name}: skipped files outside the labels' folders: {some_of(loose)}")

    def rows() -> Iterator[Row]:
        for path, file in files.items():
            if not file.is_text():
                yield Row(str(path), {}, "not plain text; save its text as .txt")
                continue
            label = {"label": path.parts[0]} if labelled else {}
            yield Row(str(path), {"file": str(path), "text": file.read_text(), **label})

    names = ["file", "text", "label"] if labelled else ["file", "text"]
    return Table(source.name, names, rows, "file")


def _refuse_splits(source: InputFile, paths: Collection[Path]) -> None:
    """Raises if the folders at the top may be parts of a data set, and not its labels."""
    tops = sorted({path.parts[0] for path in paths})
    inner = Counter(name for _, name in {path.parts[:2] for path in paths if len(path.parts) > 2})
    training = [name for name in tops if name.lower() in ("train", "training")]
    are_named_so = training and _SPLITS.intersection(map(str.lower, tops))
    if are_named_so or (inner and max(inner.values()) >= min(2, len(tops))):
        raise FileError(
            f"{source.name} seems to hold parts of a data set, {some_of(tops)}, and not a folder "
            f"for each label. Name one, such as {source.path / (training or tops)[0]}; or if those "
            f"are the labels, pass {option('label_column', 'label')}"
        )
