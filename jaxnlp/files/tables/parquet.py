"""Parquet files."""

from collections.abc import Iterator

from jaxnlp.errors import FileError
from jaxnlp.files.streams import InputFile
from jaxnlp.files.tables.table import Row, Table


def read_parquet(source: InputFile) -> Table:
    """Returns the table in a Parquet file, which is read a batch at a time."""
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise FileError(f"reading {source.name} needs pyarrow: pip install pyarrow") from None

    def rows() -> Iterator[Row]:
        with source.open_for_parser("Parquet") as stream:
            batches = ParquetFile(stream).iter_batches(batch_size=4096)
            records = (record for batch in batches for record in batch.to_pylist())
            yield from (Row(number, cells) for number, cells in enumerate(records, start=1))

    with source.open_for_parser("Parquet") as stream:
        return Table(source.name, ParquetFile(stream).schema_arrow.names, rows, "row", header=True)
