"""The blends as baselines of a study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from snpexp import blend
from snpexp.arrays import FloatArray
from snpexp.blend.automatic import estimate, snp_blend
from snpexp.errors import unknown, whole_number
from snpexp.families import Context, Family, Fit
from snpexp.snp.hermite import MAX_DEGREE
from snpexp.snp.path import Search


class BlendBaseline(Family):
    """``snpexp.estimate``, at its default settings."""

    revision = blend.REVISION

    def path(self, x: FloatArray, indices: Sequence[int], context: Context) -> Iterator[Fit]:
        yield Fit(estimate(x))


@dataclass(frozen=True)
class SNPBlendBaseline(Family):
    """A blend of SNP's degrees alone."""

    max_K: int = 24
    search: Search = "default"

    revision = blend.SNP_REVISION

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_K", whole_number("max_K", self.max_K, 0, MAX_DEGREE))
        if self.search not in get_args(Search):
            raise unknown("search", self.search, get_args(Search))

    def path(self, x: FloatArray, indices: Sequence[int], context: Context) -> Iterator[Fit]:
        yield Fit(snp_blend(x, self.max_K, self.search))
