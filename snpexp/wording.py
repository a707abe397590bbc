"""The phrases that many messages share."""


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 sample", or "2,000 samples"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def sample_name(density: str, n: int, replicate: int | str) -> str:
    """How a message names a sample, or several if ``replicate`` is their list in words."""
    return f"{density}, n = {n}, replicate {replicate}"
