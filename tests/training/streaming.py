"""One of two processes, which streams its half of each batch and prints the losses.

python -m tests.training.streaming COORDINATOR PROCESS_ID FOLDER STEPS
"""

import json
import sys

import jax
import optax

import jaxnlp
from jaxnlp.training import Checkpoints, join_hosts
from tests.training.problems import regression, squared

if __name__ == "__main__":
    coordinator, process, folder, steps = sys.argv[1:]
    join_hosts(coordinator, 2, int(process))
    params, data = regression(64)
    starts = range(4 * int(process), 64, 8)
    batches = (jax.tree.map(lambda array, i=i: array[i : i + 4], data) for i in starts)
    options = {"steps": int(steps), "callbacks": [Checkpoints(folder, resume=True)]}
    result = jaxnlp.fit(squared, params, optax.sgd(0.1), batches, **options)
    print(json.dumps(result.losses.tolist()))
