"""Each scheduler's answers, in the forms that its manual gives."""

import pytest

from snpexp.execution.batch import commands
from snpexp.execution.batch.schedulers import SCHEDULERS, Job, State

PBS_LISTING = """
head1:
                                                            Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
417.head1       ada      workq    snpexp-wo*   8812   1   2    2gb 01:00 R 00:03
   Job run at Mon Mar 02 at 10:15 on (n1:ncpus=2)
418[].head1     ada      workq    snpexp-ar*    --    1   2    2gb 01:00 Q   --
    --
419.head1       ada      workq    snpexp-wo*    --    1  99    2gb 01:00 Q   --
   Can Never Run: Insufficient amount of resource: ncpus (R: 99 A: 8 T: 8)
"""
LSF_LISTING = """JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME
417     ada     RUN   normal     head1       n1          snpexp-array[1] Mar  2 10:15
417     ada     PEND  normal     head1          -        snpexp-array[2] Mar  2 10:15
 Job slot limit reached: 2 hosts;
"""


@pytest.mark.parametrize(
    ("scheduler", "answer", "script", "job", "cancel"),
    [
        ("slurm", "2 nodes are down\nSubmitted batch job 417\n", "", Job("417"), "417"),
        (
            "slurm",
            "Submitted batch job 417 on cluster b\n",
            "",
            Job("417", "b"),
            "--clusters=b 417",
        ),
        ("slurm", "417;b\n", "", Job("417", "b"), "--clusters=b 417"),
        ("pbs", "417[].head1.example\n", "", Job("417[].head1.example"), "417[].head1.example"),
        ("pbs", "417.b\n", "#PBS -q long@b\n", Job("417.b@b"), "417.b@b"),
        ("sge", 'Your job-array 417.1-4:1 ("a") has been submitted\n', "", Job("417"), "417"),
        ("sge", 'Your job 417 ("a") has been submitted\n', "", Job("417"), "417"),
        ("lsf", "Job <417> is submitted to default queue <q2>.\n", "", Job("417"), "417"),
    ],
)
def test_a_job_is_cancelled_where_it_went(mock, tmp_path, scheduler, answer, script, job, cancel):
    system = SCHEDULERS[scheduler]
    mock.answer(system.submit_command, answer)
    assert system.submit(script, tmp_path) == job
    system.cancel([job])
    assert mock.calls(system.cancel_command) == [cancel]


def test_slurm_is_asked_on_each_cluster_and_without_the_users_filters(mock, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    mock.script(
        "squeue",
        """case "$SQUEUE_STATES $*" in
            RUNNING*) ;;
            *--clusters=b) echo "CLUSTER: b"; echo "7|PENDING|PartitionTimeLimit" ;;
            *) echo "7|RUNNING|None"; echo "7|PENDING|Resources"; echo "9|RUNNING|None" ;;
        esac""",
    )
    assert SCHEDULERS["slurm"].states([Job("7"), Job("7", "b"), Job("8"), Job("9", "b")]) == {
        Job("7"): [State("running"), State("pending", "Resources")],
        Job("7", "b"): [State("pending", "PartitionTimeLimit", hopeless=True)],
    }


def test_pbs_states(mock):
    ended = "qstat: Unknown Job Id 5.head1\nqstat: 6.head1 Job has finished, use -x or -H\n"
    mock.answer("qstat", PBS_LISTING, ended, 35)
    jobs = [Job(f"{number}.head1") for number in ("5", "6", "417", "418[]", "419")]
    found = SCHEDULERS["pbs"].states(jobs)
    assert list(found) == jobs[2:]
    assert [found[job] for job in jobs[2:4]] == [[State("running")], [State("pending")]]
    assert found[jobs[4]][0].hopeless
    assert "Insufficient amount of resource: ncpus" in found[jobs[4]][0].reason


def test_lsf_states(mock):
    mock.answer("bjobs", LSF_LISTING)
    assert SCHEDULERS["lsf"].states([Job("417"), Job("418")]) == {
        Job("417"): [State("running"), State("pending", "Job slot limit reached: 2 hosts")]
    }
    mock.answer("bjobs", "", "No unfinished job found\n", 255)
    assert SCHEDULERS["lsf"].states([Job("417")]) == {}


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize(
    "failure",
    ["echo 'cannot connect to the server' >&2; exit 1", "exit 1", "exec sleep 20"],
)
def test_a_failed_query_is_never_read_as_no_jobs(mock, monkeypatch, scheduler, failure):
    monkeypatch.setattr(commands, "COMMAND_TIMEOUT", 0.3)
    for name in ("squeue", "qstat", "bjobs"):
        mock.script(name, failure)
    with pytest.raises(commands.QueueError):
        SCHEDULERS[scheduler].states([Job("417")])
