"""What a study is: its experiment file, its samples, and what is computed for each."""

from snpexp.study.stored import stored_density, stored_fit, stored_sample

__all__ = ["stored_density", "stored_fit", "stored_sample"]
