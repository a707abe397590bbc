"""Running a study: its tasks, the clusters that compute them, and the loop that feeds them."""

from snpexp.execution.driver import run

__all__ = ["run"]
