"""Where the experiments find their data: in $JAXNLP_DATA, or else downloaded once and cached."""

import os
import sys
from pathlib import Path


def data_path(name: str) -> Path:
    """The file called `name`, such as "qa/xquad.en.json". Exits in one line if it cannot be had."""
    if folder := os.environ.get("JAXNLP_DATA"):
        if not Path(folder, name).is_file():
            sys.exit(f"JAXNLP_DATA ({folder}) does not hold {name}; unset it to download the data")
        return Path(folder, name)
    try:
        from .cache import cached_path  # late, so that a folder of data needs no pooch
    except ModuleNotFoundError as error:
        sys.exit(f"downloading {name} needs {error.name}: pip install -e '.[experiments]'")
    return cached_path(name)
