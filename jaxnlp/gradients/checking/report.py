"""What a gradient check found."""

from dataclasses import dataclass, field
from typing import Literal

MANUAL, AUTODIFF, DIFFERENCES = "manual", "autodiff", "finite differences"

Status = Literal[
    "ok", "no effect", "wrong", "wrong shape", "missing", "unexpected", "not finite", "untested"
]


@dataclass(frozen=True)
class ParameterReport:
    """The result of a gradient check for one parameter.

    Attributes:
        name: Its dotted path.
        status: "ok" passes, and so does "no effect": the function does not depend on it, and the
            gradient is zero. "untested" neither passes nor shows a mistake. The others fail.
        error: The largest disagreement, relative to the size of this parameter's gradient.
        index: Where that is.
        values: What each source gives there.
        culprit: The source that disagrees with the others, where that can be told.
        hint: The likely mistake, or the reason for the status.
        kinks: How many finite differences were set aside because the slope jumps there.
    """

    name: str
    status: Status
    error: float | None = None
    index: tuple[int, ...] | None = None
    values: dict[str, float] = field(default_factory=dict)
    culprit: str | None = None
    hint: str | None = None
    kinks: int = 0

    @property
    def ok(self) -> bool:
        """Whether this parameter passed."""
        return self.status in ("ok", "no effect")


@dataclass(frozen=True, repr=False)
class Report:
    """The result of a gradient check, with a row for each parameter.

    `report["name"]` returns one row, and `print(report)` shows them all as a table.

    Attributes:
        parameters: The rows.
        tolerance: The largest relative error that passes.
        notes: What limited the check.
    """

    parameters: list[ParameterReport]
    tolerance: float
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether every parameter passed, and at least one of them has an effect."""
        statuses = [each.status for each in self.parameters]
        return "ok" in statuses and all(each.ok for each in self.parameters)

    @property
    def kinks(self) -> int:
        """How many finite differences were set aside because the slope jumps."""
        return sum(each.kinks for each in self.parameters)

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, name: str) -> ParameterReport:
        return {each.name: each for each in self.parameters}[name]

    def verdict(self) -> str:
        """Returns one line that starts with OK, FAILED or INCONCLUSIVE."""
        if self.ok:
            return f"OK: the gradients agree within {self.tolerance:.0e}"
        failed = [
            each.name for each in self.parameters if not each.ok and each.status != "untested"
        ]
        if failed:
            return f"FAILED: {', '.join(failed)}"
        untested = [each.name for each in self.parameters if each.status != "ok"]
        return f"INCONCLUSIVE: nothing was tested in {', '.join(untested)}"

    def __repr__(self) -> str:
        found = {source for each in self.parameters for source in each.values}
        sources = [source for source in (MANUAL, AUTODIFF, DIFFERENCES) if source in found]
        table = [["parameter", "status", "error", "worst index", *sources]]
        remarks = []
        for each in self.parameters:
            error = "" if each.error is None else f"{each.error:.1e}"
            index = "" if each.index is None else str(list(each.index))
            values = [f"{each.values[s]:+.8g}" if s in each.values else "" for s in sources]
            table.append([each.name, each.status, error, index, *values])
            odd_one = each.culprit and f"the odd one out is {each.culprit}"
            if remark := "; ".join(filter(None, [odd_one, each.hint])):
                remarks.append(f"{each.name}: {remark}")
        if self.kinks:
            remarks.append(f"Set {self.kinks} kinks aside, and checked again a little way off.")
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n".join([*lines, *remarks, *self.notes, self.verdict()])
