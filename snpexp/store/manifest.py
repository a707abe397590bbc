"""The design that a store holds, in plain values. It never holds code."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

Entry = dict[str, Any]

# The manifest's tables of entries, each with the word for one of its entries.
KINDS = {
    "densities": "density",
    "families": "family",
    "baselines": "baseline",
    "rules": "rule",
    "losses": "loss",
}


class Cell(NamedTuple):
    """A density and a sample size."""

    density: str
    n: int


@dataclass(frozen=True)
class Manifest:
    """Everything ever asked of one store. Each of the KINDS maps labels to entries.

    Every entry has a ``name`` (None for a user's estimator, rule or loss), its ``settings`` (for a
    density, ``parameters``), and the hash of a user's code as ``source``. Beyond those:

    - a density has ``m3``, and under ``swept`` the parameters that are coordinates;
    - a baseline or family has its ``revision``, and its ``extras`` as [meaning, dimension, dtype];
    - a family has its ``index`` with ``index_meaning``, the values along it as ``axis``, and under
      ``searched`` those that the rules choose among, by density, n and share. ``grid`` says whether
      the user listed them. While higher indices are being added, ``settled`` has the old
      ``searched``.

    ``asked`` is the part of all this that the latest experiment file lists.
    """

    seed: int
    methods_revision: int
    densities: dict[str, Entry]
    n: list[int]
    replicates: int
    families: dict[str, Entry]
    baselines: dict[str, Entry]
    rules: dict[str, Entry]
    losses: dict[str, Entry]
    shares: list[float]
    folds: int  # the most hold-out blocks that a sample has
    leave_one_out: str | None
    asked: dict[str, Any]

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def estimators(self) -> dict[str, Entry]:
        return self.families | self.baselines

    def cells(self) -> Iterator[Cell]:
        return (Cell(density, n) for density in self.densities for n in self.n)

    def position(self, cell: Cell) -> tuple[int, int]:
        return list(self.densities).index(cell.density), self.n.index(cell.n)

    def asked_replicates(self, cell: Cell) -> int:
        """How many of a cell's samples the latest experiment file lists."""
        listed = cell.density in self.asked["densities"] and cell.n in self.asked["n"]
        return self.asked["replicates"] if listed else 0

    def searched(self, family: str, cell: Cell, share: float) -> list[Any]:
        """The indices that a family's rules choose among."""
        return searched_in(self.families[family]["searched"], cell).get(str(share), [])

    def fitted(self, family: str, cell: Cell, shares: list[float] | None = None) -> list[Any]:
        """The indices of the full-sample fits: those that are searched at ``shares``, or at any."""
        searched = {
            k for share in shares or self.shares for k in self.searched(family, cell, share)
        }
        return [index for index in self.families[family]["axis"] if index in searched]


def searched_in(table: dict[str, Any], cell: Cell) -> dict[str, list[Any]]:
    """One cell's part of a family's ``searched``: the indices by share."""
    return table.get(cell.density, {}).get(str(cell.n), {})


def definition(entry: Entry) -> Entry:
    """All of an entry on which its results depend."""
    keys = ("name", "parameters", "settings", "source", "revision", "index")
    return {key: entry[key] for key in keys if key in entry}
