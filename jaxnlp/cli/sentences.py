"""The commands that use a sentence encoder: `jaxnlp embed texts` and `jaxnlp embed duplicates`."""

import dataclasses
from typing import Literal

from cyclopts import Group, Parameter

from jaxnlp.cli.inputs import Reading
from jaxnlp.cli.output import Json, show_json, tell
from jaxnlp.cli.running import given
from jaxnlp.files.tables.output import printable


@Parameter(name="*", group=Group("The encoder", sort_key=1))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """Which model encodes, and how.

    Attributes:
        encoder: A folder, a name on the Hugging Face hub, or auto to go by the texts' language.
        revision: A branch, tag or commit on the hub.
        max_tokens: Where texts are cut; by default where the checkpoint says.
        dtype: For its products; by default bfloat16 if the hardware makes that fast.
    """

    encoder: str | None = None
    revision: str | None = None
    max_tokens: int | None = None
    dtype: Literal["float32", "bfloat16"] | None = None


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

    The default encoder, all-MiniLM-L6-v2, knows only English.

    Args:
        data: A table, a file with a text on each line, a folder, or - for standard input.
        out: The .npy file to write.
        prompt: What to put before each text; by default the checkpoint's default prompt, if any.
    """
    from jaxnlp.encoders import encode_table

    chosen = given(**dataclasses.asdict(model or Model()))
    count, width = encode_table(data, out, prompt=prompt, options=reading, **chosen)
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

    Each line has the cosine, the text's row, the earlier text's row and the two texts. The default
    encoder is auto.

    Args:
        data: A table, a file with a text on each line, a folder, or - for standard input.
        threshold: The lowest cosine that counts.
    """
    from jaxnlp.encoders import find_duplicates

    chosen, count = given(**dataclasses.asdict(model or Model())), 0
    for found in find_duplicates(data, threshold=threshold, options=reading, **chosen):
        count += 1
        if json:
            show_json(dataclasses.asdict(found))
        else:
            cells = found.row, found.earlier_row, found.text, found.earlier_text
            print(f"{found.cosine:.4f}", *(printable(str(cell)) for cell in cells), sep="\t")
    tell(f"Texts with a cosine of {threshold} or more with an earlier one: {count:,}")
