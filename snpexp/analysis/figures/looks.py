"""Each estimator's colour, dashes and marker, which are the same in every figure."""

import zlib
from collections.abc import Iterable
from typing import Any

from snpexp.analysis.results import Results

Look = dict[str, Any]

# Okabe and Ito's colours and some of Tol's, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY, WINE, INDIGO, BROWN = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#666666", "#882255",
    "#332288", "#8C510A",
)  # fmt: skip

# A colour, the lengths of dashes and gaps, and a marker.
BUILT_IN = {
    "oracle": ("black", (), "o"),
    "cvh": (BLUE, (6, 1.5, 1, 1.5), "s"),
    "cvl": (VERMILION, (3.7, 1.6), "^"),
    "bic": (GREEN, (1, 1.6), "D"),
    "aic": (ORANGE, (7, 1.5), "v"),
    "cvh_bic": (PURPLE, (4, 1, 1, 1, 1, 1), "P"),
    "last_drop": (SKY, (10, 3), "X"),
    "cv_loglik": (WINE, (2, 1), "<"),
    "cvh_1se": (INDIGO, (10, 1.5, 2, 1.5), ">"),
    "best": (GREY, (1, 1), "*"),
    "lscv": (BROWN, (1, 3), "p"),
    "bcv": (SKY, (2, 2, 5, 2), "d"),
    "sheather_jones": (PURPLE, (8, 2), "h"),
    "park_marron": (INDIGO, (3, 3), "x"),
    "davis": (GREY, (6, 3), "+"),
    "silverman": (ORANGE, (2, 1, 2, 3), "H"),
    "scott": (WINE, (6, 1.5, 1, 1.5, 1, 1.5), "d"),
    "chiu": (VERMILION, (12, 1.5), "x"),
    "blend": (GREEN, (12, 1), "h"),
    "snp_blend": (BLUE, (12, 1), "p"),
    # A family, by the prefix of its estimators. They take the dashes of their rules.
    "histogram:": ("#555599", (), "P"),
    "mixture:": ("#CC3311", (), ">"),
    "spline:": ("#44AA99", (), "v"),
}
# For users' families, rules and baselines.
SPARE = (
    ("#EE3377", (5, 1), "d"),
    ("#999933", (3, 1, 1, 1), "h"),
    ("#00B8D4", (8, 1, 3, 1), "X"),
    ("#AA4499", (1, 1, 1, 3), "v"),
    ("#225555", (5, 4), "P"),
    ("#7F3CFF", (9, 1, 1, 1, 1, 1), "<"),
    ("#7788DD", (3, 1, 3, 4), ">"),
    ("#AA7744", (14, 2), "H"),
)


def _look(colour: str, dashes: tuple[float, ...], marker: str) -> Look:
    return {"color": colour, "linestyle": (0, dashes) if dashes else "-", "marker": marker}


def look(label: str, marker: bool = True) -> Look:
    """Matplotlib's keywords for the rule or baseline ``label``: ``ax.plot(y, **look("cvh"))``."""
    found = _look(*(BUILT_IN.get(label) or _spares([label])[label]))
    return found if marker else found | {"marker": None}


def _spares(labels: Iterable[str]) -> dict[str, tuple[str, tuple[float, ...], str]]:
    """A look for each label. The label itself picks it, unless an earlier one has taken it."""
    found: dict[str, tuple[str, tuple[float, ...], str]] = {}
    free: list[int] = []
    for count, label in enumerate(dict.fromkeys(labels)):
        free = free or list(range(len(SPARE)))
        wanted = zlib.crc32(label.encode())
        slot = min(free, key=lambda slot: (slot - wanted) % len(SPARE))
        free.remove(slot)
        # Once all colours are in use, they come round again with other dashes.
        _, dashes, marker = SPARE[(slot + count // len(SPARE)) % len(SPARE)]
        found[label] = SPARE[slot][0], dashes, marker
    return found


def looks(results: Results) -> dict[str, Look]:
    """Each estimator's look. Another family has one colour and marker, and its rules' dashes."""
    families = results.families.values()
    own = [*(rule for family in families for rule in family.rules), *results.baseline_labels]
    others = [family.prefix for family in families if family.prefix]
    every = BUILT_IN | _spares(label for label in (*own, *others) if label not in BUILT_IN)
    found = {label: _look(*every[label]) for label in own}
    for family in families:
        if family.prefix:
            colour, _, marker = every[family.prefix]
            found |= {family.prefix + r: _look(colour, every[r][1], marker) for r in family.rules}
    return found
