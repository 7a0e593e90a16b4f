"""Several processes, on one host or many, as one run."""

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError, require_count

HEARTBEAT_SECONDS = 30  # a process that is silent for this long ends the others


def join_hosts(coordinator: str, processes: int, process_id: int) -> None:
    """Joins this process to the others of a run, so that `fit` uses all their devices.

    Call it in every process before JAX first computes.

    Args:
        coordinator: "host:port" of process 0, which listens at that address alone.
        processes: How many there are.
        process_id: This one's number, from 0.
    """
    require_count("processes", processes)
    require_count("process_id", process_id, minimum=0, maximum=processes - 1)
    if not coordinator.rpartition(":")[2].isdecimal() or ":" not in coordinator:
        raise JaxnlpError(f"the coordinator must be host:port; got {coordinator!r}")
    # That service catches SIGTERM and lets the process run on; `Checkpoints` does its job.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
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

    return np.asarray(process_allgather(np.array(numbers, np.int32)))
