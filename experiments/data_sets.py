"""Where the experiments find their data."""

import os
import sys
from pathlib import Path


def data_path(name: str) -> Path:
    folder = os.environ.get("JAXNLP_DATA")
    if not folder or not Path(folder, name).exists():
        sys.exit(f"set JAXNLP_DATA to a folder that holds {name}")
    return Path(folder, name)
