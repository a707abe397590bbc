"""How each scheduler takes, lists and cancels jobs, and what dask-jobqueue's headers lack."""

import getpass
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from snpexp.execution.batch.commands import NoAnswer, QueueError, call

IDS_AT_ONCE = 1000  # on one command line
HOPELESS_ADVICE = "Check that the queue allows the cluster file's walltime, cores and memory"


class Job(NamedTuple):
    """A job in a queue. ``id`` is in the form that the scheduler's commands take."""

    id: str
    cluster: str = ""  # Slurm's, if the job went to a named one

    @property
    def number(self) -> str:
        return re.split(r"\D", self.id)[0]


class State(NamedTuple):
    """What the queue says of an unfinished job, or of one task of an array."""

    name: str  # "running", "pending", or the queue's own word for anything else
    reason: str = ""
    hopeless: bool = False  # it will never start

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}" if self.reason else self.name


def describe(states: Iterable[State]) -> str:
    """How many jobs are in each state, as in "2 running; 1 pending: Priority"."""
    return "; ".join(f"{count:,} {state}" for state, count in Counter(states).most_common())


class Scheduler(ABC):
    """A kind of batch queue. Each method raises QueueError if the queue does not answer."""

    submit_command: str
    cancel_command: str
    submitted: str  # matches the answer to a submission, with the id as its first group
    account_option: str  # dask-jobqueue's name for the account
    task_variable: str  # numbers an array's tasks, from 1
    array_too_large: str  # matches the refusal of an array above the site's limit
    sizing: str  # matches a directive that sizes a job, and so does not suit a driver
    directives: tuple[str, ...] = ()  # for every job

    @abstractmethod
    def array_directives(self, tasks: int) -> list[str]: ...

    @abstractmethod
    def after_directives(self, array: Job) -> list[str]:
        """Those of a job that starts when ``array`` has ended, in whatever way."""

    @abstractmethod
    def _list(self, jobs: Collection[Job]) -> Iterator[tuple[str, State]]:
        """The number and state of at least all those ``jobs`` that are unfinished."""

    def submit(self, script: str, folder: Path) -> Job:
        """Hand a script to the queue, which writes the job's log in ``folder``."""
        folder.mkdir(parents=True, exist_ok=True)
        answer = call(self.submit_command, script=script, folder=folder)
        if not (found := list(re.finditer(self.submitted, answer, re.MULTILINE))):
            raise NoAnswer(f"found no job id in the queue's answer: {answer.strip()}")
        return self._job(found[-1], script)

    def _job(self, answer: re.Match[str], script: str) -> Job:
        return Job(answer[1])

    def states(self, jobs: Collection[Job]) -> dict[Job, list[State]]:
        """Those of ``jobs`` that are unfinished, with a state for each of their tasks."""
        found = defaultdict(list)
        for group in _groups(jobs):
            by_number = {job.number: job for job in group}
            for number, state in self._list(group):
                if number in by_number:
                    found[by_number[number]].append(state)
        return dict(found)

    def cancel(self, jobs: Collection[Job]) -> None:
        errors = []
        for group in _groups(jobs):
            try:
                call(self.cancel_command, *self._options(group[0]), *(job.id for job in group))
            except QueueError as error:  # often only because some have ended
                errors.append(error)
        if errors:
            raise errors[0]

    def _options(self, job: Job) -> list[str]:
        return []

    def array_limit(self) -> int | None:
        """The most tasks that an array may have here, if the refusal does not say."""
        return None


def _groups(jobs: Collection[Job]) -> Iterator[Sequence[Job]]:
    """The jobs in groups that one command can deal with."""
    for cluster in {job.cluster for job in jobs}:
        group = [job for job in jobs if job.cluster == cluster]
        yield from (group[i : i + IDS_AT_ONCE] for i in range(0, len(group), IDS_AT_ONCE))


class Slurm(Scheduler):
    submit_command, cancel_command = "sbatch", "scancel"
    submitted = r"^(?:Submitted batch job )?(\d+)(?:(?: on cluster |;)(\S+))?\s*$"
    account_option, task_variable = "account", "SLURM_ARRAY_TASK_ID"
    array_too_large = "Invalid job array specification"
    sizing = r"-[cnN]|--(cpus-per-task|ntasks|nodes|mincpus|mem\b|exclusive)"
    directives = ("--open-mode=append",)  # a requeued job keeps its log
    # The reasons for which a job asks more than it may ever have.
    HOPELESS = re.compile(
        r"PartitionTimeLimit|PartitionConfig|BadConstraints|DependencyNeverSatisfied"
        r"|(Assoc|QOS)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+|MaxMemPerLimit|(Account|QOS)NotAllowed"
        r"|launch failed requeued held"
    )

    def array_directives(self, tasks: int) -> list[str]:
        return [f"--array=1-{tasks}"]

    def after_directives(self, array: Job) -> list[str]:
        return [f"--dependency=afterany:{array.id}", *self._options(array)]

    def _job(self, answer: re.Match[str], script: str) -> Job:
        return Job(answer[1], answer[2] or "")

    def _options(self, job: Job) -> list[str]:
        return [f"--clusters={job.cluster}"] if job.cluster else []

    def _list(self, jobs: Collection[Job]) -> Iterator[tuple[str, State]]:
        options = ["--all", "--array", "--noheader", "--format=%F|%T|%r"]
        options += [f"--user={getpass.getuser()}", *self._options(next(iter(jobs)))]
        for number, name, reason in re.findall(
            r"(?m)^\s*(\d+)\|(\w+)\|(.*?)\s*$", call("squeue", *options)
        ):
            reason = reason if name == "PENDING" and reason != "None" else ""
            yield number, State(name.lower(), reason, bool(self.HOPELESS.fullmatch(reason)))

    def array_limit(self) -> int | None:
        with suppress(QueueError):
            if size := re.search(r"MaxArraySize\s*=\s*(\d+)", call("scontrol", "show", "config")):
                return max(int(size[1]) - 1, 0)  # the size counts a task 0
        return None


class PBS(Scheduler):
    submit_command, cancel_command = "qsub", "qdel"
    submitted = r"^(\d+(?:\[\])?(?:\.\S+)?)\s*$"
    account_option, task_variable = "account", "PBS_ARRAY_INDEX"
    array_too_large = "Array job exceeds"
    sizing = r"-l\s*(select=|nodes=|ncpus=|mem=|place=\S*excl)"

    def array_directives(self, tasks: int) -> list[str]:
        return [f"-J 1-{tasks}", "-r y"]  # PBS refuses an array that may not be rerun

    def after_directives(self, array: Job) -> list[str]:
        return [f"-W depend=afterany:{array.id.partition('@')[0]}"]

    def _job(self, answer: re.Match[str], script: str) -> Job:
        servers = re.findall(r"(?m)^#PBS -q \S*(@\S+)", script)
        return Job(answer[1] + (servers[-1] if servers else ""))

    def _list(self, jobs: Collection[Job]) -> Iterator[tuple[str, State]]:
        # By id, which follows a job to whichever server has it. A job's comment is indented.
        ended = ("Unknown Job Id", "Job has finished")
        listing = call("qstat", "-s", *(job.id for job in jobs), harmless=ended)
        for number, row, comment in re.findall(r"(?m)^(\d+)[.\[ ](.*)(?:\n +(\S.*))?", listing):
            letter = "".join(re.findall(r" ([A-Z])(?= |$)", row)[-1:])
            name = {"Q": "pending", "R": "running", "B": "running", "H": "held"}.get(letter, letter)
            reason = "" if name == "running" else comment.strip("- ")
            hopeless = reason.startswith(("Can Never Run", "job held, too many failed attempts"))
            if letter not in ("C", "F", "X"):
                yield number, State(name, reason, hopeless)


class GridEngine(Scheduler):
    submit_command, cancel_command = "qsub", "qdel"
    submitted = r"^(?:Your job(?:-array)? )?(\d+)(?:\.\d+-\d+:\d+)?(?: \(.*)?$"
    account_option, task_variable = "project", "SGE_TASK_ID"
    array_too_large = r"more than \d+ tasks"
    sizing = r"-pe\s|-l\s+excl"
    directives = ("-S /bin/bash",)

    def array_directives(self, tasks: int) -> list[str]:
        return [f"-t 1-{tasks}"]

    def after_directives(self, array: Job) -> list[str]:
        return [f"-hold_jid {array.id}"]

    def _list(self, jobs: Collection[Job]) -> Iterator[tuple[str, State]]:
        listing = call("qstat", "-u", getpass.getuser(), "-s", "a", "-g", "d", "-r", "-xml")
        try:
            rows = ElementTree.fromstring(listing).iter("job_list")
        except ElementTree.ParseError:
            raise QueueError(f"qstat gave no list of jobs: {listing.strip()}") from None
        numbers, known = {job.number for job in jobs}, dict[str, State]()
        for row in rows:
            if (number := row.findtext("JB_job_number", "")) in numbers:
                code = row.findtext("state", "")
                if code not in known:  # a study's jobs are alike, so one reason serves for all
                    known[code] = self._state(number, row)
                yield number, known[code]

    def _state(self, number: str, row: ElementTree.Element) -> State:
        code = row.findtext("state", "")
        name = {"r": "running", "Rr": "running", "qw": "pending", "hqw": "held"}.get(code, code)
        reason, hopeless = "", "E" in code
        with suppress(QueueError):
            if hopeless:
                details = call("qstat", "-j", number)
                reason = "".join(re.findall(r"error reason.*?\]: (?:error: )?(.*)", details)[:1])
            elif code == "qw" and (reason := self._obstacle(number, "p")):
                # On an empty cluster a measured resource, such as mem_free, counts as missing.
                requests = [request.get("name", "") for request in row.iter("hard_request")]
                only_limits = all(request.startswith(("h_", "s_")) for request in requests)
                if only_limits and (obstacle := self._obstacle(number, "v")):
                    reason, hopeless = obstacle, True
        return State(name, reason, hopeless)

    def _obstacle(self, number: str, check: str) -> str:
        """Why a job cannot start now (``check`` is "p"), or even on an empty cluster ("v")."""
        verdict = call("qalter", "-w", check, number, harmless=("verification:", f"Job {number} "))
        if "no suitable queues" not in verdict:
            return ""
        return ", ".join(["no suitable queues", *re.findall(r"(?m)^Job \d+ (.*)", verdict)[:2]])


class LSF(Scheduler):
    submit_command, cancel_command = "bsub", "bkill"
    submitted = r"^Job <(\d+)>"
    account_option, task_variable = "project", "LSB_JOBINDEX"
    array_too_large = "array index too large"
    sizing = r"-[nM]\s|-x\b"
    directives = ("-o snpexp-%J-%I.out",)
    HOPELESS = re.compile("Dependency condition invalid or never satisfied")

    def array_directives(self, tasks: int) -> list[str]:
        return [f'-J "snpexp-array[1-{tasks}]"']

    def after_directives(self, array: Job) -> list[str]:
        return [f'-w "ended({array.id})"']

    def _list(self, jobs: Collection[Job]) -> Iterator[tuple[str, State]]:
        command, none = ("bjobs", "-w", "-u", getpass.getuser()), ("job found",)
        rows = re.findall(r"(?m)^(\d+)\s+\S+\s+(\w+)", call(*command, harmless=none))
        reasons = {}
        if any(code == "PEND" for _, code in rows):
            with suppress(QueueError):  # a pending job's reasons are indented below it
                listing = call(*command, "-p", harmless=none)
                reasons = dict(re.findall(r"(?m)^(\d+)\s.*\n +([^;\n]*)", listing))
        for number, code in rows:
            reason = reasons.get(number, "") if code == "PEND" else ""
            name = {"PEND": "pending", "RUN": "running"}.get(code, code)
            if code not in ("DONE", "EXIT"):
                yield number, State(name, reason, bool(self.HOPELESS.match(reason)))


SCHEDULERS = {"slurm": Slurm(), "pbs": PBS(), "sge": GridEngine(), "lsf": LSF()}
