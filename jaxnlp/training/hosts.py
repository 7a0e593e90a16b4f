"""Several processes, on one host or many, as one run."""

import re
from collections.abc import Sequence

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError, require_count

HEARTBEAT_SECONDS = 30  # a process that is silent for this long ends the others


def join_hosts(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    local_device_ids: Sequence[int] | None = None,
) -> None:
    """Joins this process to the others of a run, so that `fit` uses all their devices.

    Call it in every process before JAX first computes. On a TPU pod, or under Slurm or Open MPI,
    JAX finds whatever is left out, and gives each process one GPU.

    Args:
        coordinator: "host:port" of process 0, which listens at that address alone.
        processes: How many there are.
        process_id: This one's number, from 0.
        local_device_ids: The GPUs of this machine that this process is to use, where several
            processes share a machine.
    """
    if processes is not None:
        require_count("processes", processes)
    if process_id is not None:
        require_count("process_id", process_id, minimum=0, maximum=processes and processes - 1)
    if coordinator is not None and not re.fullmatch(r".*:\d+", coordinator):
        raise JaxnlpError(f"the coordinator must be host:port; got {coordinator!r}")
    # That service catches SIGTERM and lets the process run on; `Checkpoints` does its job.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        local_device_ids,
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        coordinator_bind_address=coordinator,  # JAX's default is every interface
    )


def is_first_process() -> bool:
    """Returns whether this is the process that writes logs and models."""
    return jax.process_index() == 0


def from_all_processes(*numbers: int) -> np.ndarray:
    """Returns every process's numbers, [processes, numbers]. All must call it at the same point."""
    if jax.process_count() == 1:
        return np.array([numbers])
    from jax.experimental.multihost_utils import process_allgather

    with jax.set_mesh(None):
        return np.asarray(process_allgather(np.array(numbers, np.int32)))


def texts_of_all_processes(text: str) -> list[str]:
    """Returns every process's text. All must call it at the same point."""
    own = text.encode()
    rows = from_all_processes(*own.ljust(from_all_processes(len(own)).max()))
    return [bytes(row).decode().rstrip() for row in rows.tolist()]
