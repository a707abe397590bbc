import pytest

from snpexp import InputError
from snpexp.execution.batch.walltime import Walltime


@pytest.mark.parametrize(
    ("given", "scheduler", "text", "words"),
    [
        ("36h", "slurm", "36:00:00", "36 hours"),
        ("36h", "pbs", "36:00:00", "36 hours"),
        ("36h", "sge", "36:00:00", "36 hours"),
        ("36h", "lsf", "36:00", "36 hours"),
        ("90m", "slurm", "01:30:00", "90 minutes"),
        ("1.5H", "lsf", "01:30", "90 minutes"),
        ("2d", "sge", "48:00:00", "48 hours (2 days)"),
        ("1d 2h1m", "pbs", "26:01:00", "26 hours 1 minute"),
        ("61s", "lsf", "00:02", "2 minutes"),
        # A scheduler's own forms keep their meaning.
        ("48:00", "slurm", "48:00", "48 minutes"),
        ("48:00", "pbs", "48:00", "48 minutes"),
        ("48:00", "lsf", "48:00", "48 hours (2 days)"),
        ("60", "slurm", "60", "1 hour"),
        ("60", "pbs", "60", "1 minute"),
        ("60", "sge", "60", "1 minute"),
        ("60", "lsf", "60", "1 hour"),
        ("1-12", "slurm", "1-12", "36 hours"),
        ("0", "slurm", "0", "an unlimited time"),
        # Another scheduler's form is translated where it has only one reading.
        ("2-00:00:00", "sge", "48:00:00", "48 hours (2 days)"),
        ("02:30:00", "lsf", "02:30", "2 hours 30 minutes"),
    ],
)
def test_each_scheduler_gets_the_time_in_its_own_form(given, scheduler, text, words):
    walltime = Walltime.parse(given, scheduler)
    assert (walltime.text, str(walltime)) == (text, words)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("48:00", 'Write "48h0m" or "48m0s"'),
        ("two hours", "must be a time such as"),
        ("1h\n#$ -V", "must be a time such as"),
        ("0h", "between a second and ten years"),
    ],
)
def test_an_unclear_time_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Walltime.parse(given, "sge")
