"""Kernel estimates as baselines: each bandwidth rule is a family with one index."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from snpexp import kernel
from snpexp.arrays import FloatArray
from snpexp.densities.base import number
from snpexp.families.base import Context, Extra, Family, Fit


@dataclass(frozen=True)
class KernelBaseline(Family):
    rule: str

    def path(self, x: FloatArray, indices: Sequence[int], context: Context) -> Iterator[Fit]:
        estimate = kernel.baseline(self.rule, x, context.truth)
        yield Fit(estimate, extras={"bandwidth": estimate.bandwidth})

    @property
    def settings(self) -> dict[str, Any]:
        return {}  # the rule is the baseline's name


@dataclass(frozen=True)
class ChiuBaseline(Family):
    chiu_constant: float = kernel.CHIU_CONSTANT

    extras: ClassVar[Mapping[str, Extra]] = {
        "chiu_lambda": Extra("frequency at which Chiu's rule cuts off")
    }

    def __post_init__(self) -> None:
        object.__setattr__(self, "chiu_constant", number("chiu_constant", self.chiu_constant, 1))

    def path(self, x: FloatArray, indices: Sequence[int], context: Context) -> Iterator[Fit]:
        estimate = kernel.baseline("chiu", x, chiu_constant=self.chiu_constant)
        extras = {"bandwidth": estimate.bandwidth, "chiu_lambda": estimate.cutoff}
        yield Fit(estimate, extras=extras)
