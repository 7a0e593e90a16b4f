"""The commands that use a sentence encoder: `jaxnlp embed texts` and `jaxnlp embed duplicates`."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from cyclopts import Group, Parameter

from jaxnlp.cli.inputs import Reading
from jaxnlp.cli.output import Json, show_json, tell
from jaxnlp.files.tables.output import printable

if TYPE_CHECKING:
    from jaxnlp.encoders import SentenceEncoder


@Parameter(name="*", group=Group("The encoder", sort_key=1))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """Which model encodes, and how.

    Attributes:
        encoder: A folder, or a name on the Hugging Face hub; all-MiniLM-L6-v2, which knows only
            English, by default.
        revision: A branch, tag or commit on the hub.
        max_tokens: Where texts are cut; by default where the checkpoint says.
        dtype: For its products; by default bfloat16 if the hardware makes that fast.
    """

    encoder: str | None = None
    revision: str | None = None
    max_tokens: int | None = None
    dtype: Literal["float32", "bfloat16"] | None = None

    def load(self) -> "SentenceEncoder":
        """Returns the encoder that these options describe."""
        from jaxnlp import encoders

        name = self.encoder or encoders.DEFAULT_MODEL
        return encoders.load(
            name, revision=self.revision, max_tokens=self.max_tokens, dtype=self.dtype
        )


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Yields a function of the texts done and in all, which shows a bar on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not console.is_terminal
    with Progress(console=console, transient=True, redirect_stdout=False, disable=hidden) as bar:
        task = bar.add_task("Encoding", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def texts(
    data: str,
    /,
    *,
    out: str,
    prompt: str | None = None,
    json: Json = False,
    model: Model | None = None,
    reading: Reading = None,
) -> None:
    """Write a vector for each text, row for row, with a pretrained encoder.

    Args:
        data: A table, a file with a text on each line, a folder, or - for standard input.
        out: The .npy file to write.
        prompt: What to put before each text; by default the checkpoint's default prompt, if any.
    """
    from jaxnlp.encoders import encode_table

    encoder = (model or Model()).load()
    with _progress_bar() as progress:
        count, width = encode_table(
            data, out, encoder=encoder, prompt=prompt, options=reading, progress=progress
        )
    tell(f"Wrote {out}: {count:,} vectors of {width} numbers")
    if json:
        show_json({"texts": count, "width": width})


def duplicates(
    data: str,
    /,
    *,
    threshold: float = 0.9,
    json: Json = False,
    model: Model | None = None,
    reading: Reading = None,
) -> None:
    """List the texts that mean nearly the same as an earlier one.

    Each line has the cosine, the text's row, the earlier text's row and the two texts.

    Args:
        data: A table, a file with a text on each line, a folder, or - for standard input.
        threshold: The lowest cosine that counts.
    """
    from jaxnlp.encoders import find_duplicates

    encoder, count = (model or Model()).load(), 0
    with _progress_bar() as progress:
        for found in find_duplicates(
            data, threshold=threshold, encoder=encoder, options=reading, progress=progress
        ):
            count += 1
            if json:
                show_json(dataclasses.asdict(found))
            else:
                cells = found.row, found.earlier_row, found.text, found.earlier_text
                print(f"{found.cosine:.4f}", *(printable(str(cell)) for cell in cells), sep="\t")
    tell(f"{count:,} texts have a cosine of {threshold} or more with an earlier one")
