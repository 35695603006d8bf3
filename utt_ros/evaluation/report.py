"""Per-sequence and overall scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
Scores = dict[str, float]  # by name; percentages, except `IDSW` (a count) and `longest_wrong` (seconds)


@dataclass(frozen=True)
class EvaluationReport:
    """The scores of one evaluation."""

    overall: Scores
    sequences: dict[str, Scores]

    @classmethod
    def from_results(
        cls, results: list[tuple[str, T]], summarize: Callable[[list[T]], Scores]
    ) -> "EvaluationReport":
        """Summarize all `results`, and each group with the same sequence name."""
        groups: dict[str, list[T]] = {}
        for name, result in results:
            groups.setdefault(name, []).append(result)
        overall = summarize([result for _, result in results])
        return cls(overall, {name: summarize(group) for name, group in groups.items()})

    def table(self, heading: str = "sequence") -> str:
        """Format a table with one line per sequence and a final line for the overall scores."""
        lines = [[heading, *self.overall]]
        for name, scores in (*self.sequences.items(), ("overall", self.overall)):
            lines.append(
                [name, *(f"{value:{'d' if type(value) is int else '.1f'}}" for value in scores.values())]
            )
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in lines
        )
