"""Stamps, which tie each result to what it is a result of.

A stamp holds a slot's Status in its last three bits. The other 29 are a hash of that status, the
slot's key, the replicate and the slot's numbers. A result counts only while its stamp matches, so
no missing, old or misplaced chunk can pass for one, in whatever order files were written or copied.

All arithmetic is on unsigned 64-bit numbers, and wraps around.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from snpexp.arrays import FloatArray

Hashes = NDArray[np.uint64]
Stamps = NDArray[np.uint32]

STATUS_BITS = np.uint32(0b111)
NOT_ZERO = np.uint64(0x7FF4A7C159E3779B)  # a NaN's bits, so that no number's hash starts from 0


def mix(values: Hashes) -> Hashes:
    """The last step of SplitMix64, in which each bit of a value stirs all those of its hash."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def keys(text: str, numbers: Sequence[float] | np.ndarray) -> Hashes:
    """A hash of ``text`` together with each of ``numbers``."""
    start = np.frombuffer(hashlib.sha256(text.encode()).digest()[:8], "<u8")
    return mix(start + np.asarray(numbers, np.float64).view(np.uint64))


def digest(name: str, values: FloatArray) -> Hashes:
    """A hash for each (sample, index) of the variable ``name``, summed over any further axis.

    NaN counts for nothing, so a longer axis or a new, empty variable changes no stamp.
    """
    bits = values.view(np.uint64) ^ NOT_ZERO
    bits[np.isnan(values)] = 0
    bits ^= bits >> np.uint64(32)
    bits = bits.reshape(*values.shape[:2], -1)
    return bits @ (keys(name, np.arange(bits.shape[2])) | np.uint64(1))


def stamp(
    digests: Hashes, slot_keys: Hashes, replicates: np.ndarray, codes: NDArray[np.uint8]
) -> Stamps:
    """The stamps of slots with shape (sample, slot). That of a pending slot is 0."""
    samples = mix(replicates.astype(np.uint64) + NOT_ZERO)[:, None]
    hashes = mix(digests + mix(slot_keys + samples + codes)).astype(np.uint32)
    return np.where(codes == 0, 0, hashes & ~STATUS_BITS | codes).astype(np.uint32)


def codes(stamps: Stamps) -> NDArray[np.uint8]:
    return (stamps & STATUS_BITS).astype(np.uint8)
