"""Downloads every data set, and prints the folder that holds them.

export JAXNLP_DATA=$(python -m experiments.data_sets)
"""

from .cache import FOLDER, cached_path
from .catalogue import DATA_SETS

for name in DATA_SETS:
    cached_path(name)
print(FOLDER)
