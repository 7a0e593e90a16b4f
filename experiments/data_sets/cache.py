"""Keeps converted data sets on disk, so that each is downloaded once."""

import gzip
import sys
import tempfile
from pathlib import Path

import pooch

from .catalogue import DATA_SETS, DataSet
from .upstream import DownloadError

FOLDER = pooch.os_cache("jaxnlp") / "data_sets"


def cached_path(name: str) -> Path:
    if name not in DATA_SETS:
        sys.exit(f"no data set is called {name}; docs/data.md lists them")
    path = FOLDER / name
    if not path.exists():
        data_set = DATA_SETS[name]
        print(f"Downloading {name} from {data_set.source.repository}", file=sys.stderr)
        print(f"  Credit: {data_set.credit}\n  Licence: {data_set.licence}", file=sys.stderr)
        try:
            build(data_set, path)
        except (DownloadError, OSError) as error:
            sys.exit(f"cannot get {name}: {error}")
    return path


def build(data_set: DataSet, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # On the same file system as the result, so the rename is atomic: no half file is ever cached.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with data_set.source.download(Path(scratch)) as files:
            content = data_set.convert(files).encode()
        if path.suffix == ".gz":
            content = gzip.compress(content, compresslevel=6, mtime=0)
        converted = Path(scratch, "converted")
        converted.write_bytes(content)
        converted.replace(path)
