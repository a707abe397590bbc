"""The registry of the baselines that an experiment file can name."""

from collections.abc import Callable
from functools import partial

from snpexp import kernel
from snpexp.blend.baselines import BlendBaseline, SNPBlendBaseline
from snpexp.families import Family
from snpexp.families.kernel import ChiuBaseline, KernelBaseline

# Each is called with the entry's settings.
BASELINES: dict[str, Callable[..., Family]] = {
    **{rule: partial(KernelBaseline, rule) for rule in kernel.BASELINES},
    "chiu": ChiuBaseline,
    "blend": BlendBaseline,
    "snp_blend": SNPBlendBaseline,
}
