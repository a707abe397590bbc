"""Running a scheduler's own commands, such as sbatch and qstat."""

import os
import subprocess
from pathlib import Path

from snpexp.errors import InputError

COMMAND_TIMEOUT = 120  # seconds; a busy queue can take long to answer
# A user's defaults for listing and cancelling would hide some jobs, or spare them.
IGNORED_VARIABLES = ("SQUEUE_", "SCANCEL_", "LSB_BJOBS_")


class QueueError(InputError):
    """A scheduler's command failed, so nothing is known about the jobs."""


class NoSuchCommand(QueueError):
    """The scheduler is not installed on this machine."""


class NoAnswer(QueueError):
    """A command was cut short, and may or may not have had its effect."""


def call(
    *words: str, script: str = "", folder: Path | None = None, harmless: tuple[str, ...] = ()
) -> str:
    """The output of a command. It has not failed if each complaint has a ``harmless`` phrase."""
    try:
        done = subprocess.run(
            words,
            input=script,
            cwd=folder,
            env={k: v for k, v in os.environ.items() if not k.startswith(IGNORED_VARIABLES)},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT,
            start_new_session=True,  # so that Ctrl-C cannot cut a submission off from its id
        )
    except FileNotFoundError:
        advice = "Run this on the cluster's login node."
        raise NoSuchCommand(f"{words[0]} was not found. {advice}") from None
    except OSError as error:
        raise QueueError(f"{words[0]} could not be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{words[0]} gave no answer in {COMMAND_TIMEOUT} s") from None
    complaints = (done.stderr.strip() or done.stdout.strip()).splitlines()
    if done.returncode and not (complaints and all(_has(line, harmless) for line in complaints)):
        said = " ".join(complaints) or f"exit status {done.returncode}"
        raise QueueError(f"{words[0]} failed: {said}")
    return done.stdout


def _has(line: str, phrases: tuple[str, ...]) -> bool:
    return any(phrase in line for phrase in phrases)
