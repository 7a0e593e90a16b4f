"""What a long run needs around it: safe outputs, a progress bar, and checkpoints to recover by."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxnlp.errors import FileError
from jaxnlp.files.stored.model_folder import model_files, require_replaceable
from jaxnlp.files.streams import PathLike
from jaxnlp.files.writing import require_separate, require_writable_folder
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.callbacks.checkpoints import Checkpoints
from jaxnlp.training.callbacks.progress import HistoryFile, ProgressBar
from jaxnlp.training.hosts import is_first_process


@contextmanager
def training_session(
    out: PathLike,
    inputs: Iterable[PathLike | None] = (),
    *,
    resume: bool = False,
    checkpoints: PathLike | None = None,
    checkpoint_every: int | None = None,
    history: PathLike | None = None,
) -> Iterator[list[Callback]]:
    """Yields the callbacks that the training commands use. Train and save within it.

    First it refuses an output that cannot be written, or that overlaps an input.

    Args:
        out: The folder that the model will be saved as.
        inputs: The files, folders and models that the run reads. One of them may be `out`.
        resume: Go on from the latest checkpoint, if there is one.
        checkpoints: A folder to keep checkpoints in. By default they go to `out.checkpoints`,
            and are deleted when the block ends well. If `out` is a mount point, or nothing can
            be written beside it, they go to `.checkpoints` within it.
        checkpoint_every: Also save a checkpoint every so many steps.
        history: A JSON Lines file for the history.

    >>> from jaxnlp import embed
    >>> with training_session("vectors") as callbacks:
    ...     embed.train(["a b c d"] * 50, dim=4, callbacks=callbacks).save("vectors")
    """
    require_replaceable(out)
    folder = checkpoints or _default_checkpoints(out)
    require_writable_folder(folder)
    require_separate([out, checkpoints, history])
    # A model may replace its earlier self, and the files beside it are left alone.
    others = [each for each in inputs if each and os.path.realpath(each) != os.path.realpath(out)]
    read = [file for each in others for file in model_files(each)]
    require_separate(model_files(out), read)
    require_separate([folder, history], read)

    saver = Checkpoints(folder, resume=resume, every=checkpoint_every, for_recovery=not checkpoints)
    callbacks: list[Callback] = [ProgressBar(), saver]
    if history:
        callbacks.append(HistoryFile(history))
    yield callbacks
    if not checkpoints and is_first_process():
        saver.remove()


def _default_checkpoints(out: PathLike) -> Path:
    model = os.path.realpath(out)
    beside, within = Path(f"{model}.checkpoints"), Path(model, ".checkpoints")
    try:
        require_writable_folder(beside)
    except FileError:
        return within
    # What lies beside a container's volume is lost with the container.
    is_volume = os.path.ismount(model) and not beside.exists()
    return within if is_volume or within.exists() else beside
