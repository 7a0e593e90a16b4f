"""Finding the rows of a table whose label is probably wrong."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxnlp.classify.evaluation.suspects import Suspect
from jaxnlp.classify.tables.learning import encoder_folder, with_weights
from jaxnlp.classify.training.cross_validation import CrossValidation, cross_validate
from jaxnlp.errors import require_count
from jaxnlp.files import LabelledTexts, LabelOptions, read_labelled
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.labelled import as_paths
from jaxnlp.files.tables.output import output_format, printable, write_table
from jaxnlp.files.writing import require_separate, require_writable_folder

LONGEST_TEXT = 4000  # characters written; even escaped, they fit into a workbook's cell
_COLUMNS = "text", "label", "predicted", "probability", "label_probability"


@dataclass(frozen=True)
class Audit:
    """The rows of some tables whose label is probably wrong. `print` lists them.

    Attributes:
        paths: The tables.
        examples: What was read.
        cross_validation: The out-of-fold predictions and scores that the list comes from.
    """

    paths: list[PathLike]
    examples: LabelledTexts = field(repr=False)
    cross_validation: CrossValidation

    @property
    def suspects(self) -> list[Suspect]:
        """The examples in doubt, the likeliest mistake first."""
        return self.cross_validation.suspects

    def rows(self, top: int | None = None) -> list[dict[str, Any]]:
        """Returns a record for each of the first `top` suspects, with its place in its file."""
        rows = []
        for each in self.suspects[:top]:
            text = self.examples.texts[each.index]
            if len(text) > LONGEST_TEXT:
                text = f"{text[:LONGEST_TEXT]}…"
            probabilities = round(each.probability, 6), float(f"{each.label_probability:.3g}")
            values = text, each.label, each.predicted, *probabilities
            rows.append(self.examples.locate(each.index) | dict(zip(_COLUMNS, values, strict=True)))
        return rows

    def save(self, path: PathLike, top: int | None = None) -> None:
        """Writes `rows(top)` as a .xlsx, .csv, .tsv or .jsonl file, or as CSV to `-`."""
        require_separate([path], self.paths)
        kind, rows = output_format(path, None), self.rows(top)
        keys = [key for row in [self.examples.locate(0), *rows] for key in row]
        columns = [*(key for key in dict.fromkeys(keys) if key not in _COLUMNS), *_COLUMNS]
        with write_table(path, kind, columns) as write:
            for row in rows:
                write(row)

    def summary(self) -> str:
        """Returns one line on how many labels are in doubt."""
        return (
            f"{len(self.suspects):,} of {len(self.examples.texts):,} rows may have a wrong label "
            f"(out-of-fold accuracy {self.cross_validation.accuracy:.3f})"
        )

    def table(self, top: int | None = None) -> str:
        """Returns the first `top` suspects as text, with two lines for each."""
        lines = []
        for each in self.suspects[:top]:
            text = " ".join(self.examples.texts[each.index].split())
            lines += [
                f"{self.examples.describe_place(each.index)}: labelled {each.label!r}, but "
                f"{each.predicted!r} is likelier ({each.probability:.2f})",
                f"    {text if len(text) <= 200 else f'{text[:200]}…'}",
            ]
        if top is not None and top < len(self.suspects):
            lines.append(f"and {len(self.suspects) - top:,} more")
        return "\n".join(map(printable, lines))

    def __str__(self) -> str:
        return f"{self.summary()}\n{self.table()}".rstrip()


def audit_table(
    data: PathLike | Iterable[PathLike],
    options: LabelOptions | None = None,
    *,
    output: PathLike | None = None,
    top: int | None = None,
    weight_column: str | None = None,
    on_read: Callable[[LabelledTexts], object] | None = None,
    **training: Any,
) -> Audit:
    """Cross-validates on labelled tables, and returns the rows whose label is probably wrong.

    Args:
        data: What `read_labelled` takes.
        options: How to read the files, where they do not make that plain.
        output: A .xlsx, .csv, .tsv or .jsonl file for the list, which is checked before training.
        top: Write only so many rows to it.
        weight_column: As for `train_table`.
        on_read: Is given the examples before training starts, as for printing their `summary()`.
        **training: Keywords for `cross_validate`, such as `folds`, and for `train`.

    >>> rows = "".join(f"good {i},pos\\nbad {i},neg\\n" for i in range(20))
    >>> _ = Path("notes.csv").write_text(f"text,label\\n{rows}good again,neg\\n")
    >>> first = audit_table("notes.csv", output="suspects.xlsx").rows()[0]
    >>> first["row"], first["label"], first["predicted"]
    (42, 'neg', 'pos')
    """
    paths = as_paths(data)
    if top is not None:
        require_count("top", top)
    if output is not None:
        output_format(output, None)
        require_separate([output], [*paths, encoder_folder(training)])
        if str(output) != "-":
            require_writable_folder(Path(output).parent)
    examples = read_labelled(paths, options, weight_column=weight_column)
    if on_read:
        on_read(examples)
    training = with_weights(training, examples)
    audit = Audit(paths, examples, cross_validate(examples.texts, examples.labels, **training))
    if output is not None:
        audit.save(output, top)
    return audit
