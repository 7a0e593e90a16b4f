"""The options that every training command has: checkpoints, history, devices and hosts."""

import dataclasses
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

from jaxnlp.cli.output import Flag, tell
from jaxnlp.errors import JaxnlpError

if TYPE_CHECKING:
    from jaxnlp.training import Callback


def given(**options: Any) -> dict[str, Any]:
    """Returns the options that are not None, so that the others keep their function's defaults."""
    return {name: value for name, value in options.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class Session:
    """What a training command passes on to its task's `train`."""

    callbacks: list["Callback"]
    options: dict[str, Any]  # further keywords for a task's `train`
    is_first: bool  # of the processes; only that one saves and reports


@Parameter(name="*", group=Group("Long runs and large machines", sort_key=3))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Running:
    """How to run.

    Attributes:
        resume: Go on from the latest checkpoint, if there is one.
        checkpoints: A folder to keep them in. By default they go beside the output (or into it,
            if it is a volume), every ten minutes and when the run is interrupted, and are deleted
            when it ends well.
        checkpoint_every: Also save one every so many steps.
        history: A JSON Lines file for the history.
        microbatches: The parts of a step; a multiple of the number of devices keeps them all busy.
        bfloat16: Compute in bfloat16, with float32 parameters. Only an accelerator gains by it.
        coordinator: For several hosts: the host:port of process 0.
        processes: How many there are.
        process_id: This one's number, from 0.
    """

    resume: Flag = False
    checkpoints: str | None = None
    checkpoint_every: int | None = None
    history: str | None = None
    microbatches: int | None = None
    bfloat16: Flag = False
    coordinator: str | None = None
    processes: int | None = None
    process_id: int | None = None

    @contextmanager
    def session(self, out: str, inputs: Iterable[str | None] = ()) -> Iterator[Session]:
        """Joins any other hosts, and yields a `training_session` to train and save within."""
        from jax.errors import JaxRuntimeError

        from jaxnlp.devices import runs_on_cpu
        from jaxnlp.training import hosts, training_session

        if self.coordinator and self.processes is not None and self.process_id is not None:
            hosts.join_hosts(self.coordinator, self.processes, self.process_id)
        elif (self.coordinator, self.processes, self.process_id) != (None, None, None):
            raise JaxnlpError("--coordinator, --processes and --process-id go together")
        if self.bfloat16 and runs_on_cpu():
            tell("bfloat16 will not help here: on a CPU, training in float32 is as fast or faster")
        options = given(
            microbatches=self.microbatches, compute_dtype="bfloat16" if self.bfloat16 else None
        )
        with training_session(
            out,
            inputs,
            resume=self.resume,
            checkpoints=self.checkpoints,
            checkpoint_every=self.checkpoint_every,
            history=self.history,
        ) as callbacks:
            try:
                yield Session(callbacks, options, hosts.is_first_process())
            except (JaxRuntimeError, ValueError) as error:
                if not self.coordinator:
                    raise
                tell(
                    f"error: {str(error).partition(chr(10))[0]}; --resume goes on from a checkpoint"
                )
                sys.stderr.flush()
                os._exit(1)  # an ordinary exit would wait for the other processes
