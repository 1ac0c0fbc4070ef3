"""Scores the diagnosis of wrong data against the faults in planted.py."""

import re
from collections import defaultdict
from dataclasses import dataclass

import pytest
from harness import DTEST, Shell
from planted import PLANTED, Planted, faulty

TRAVELS = {"stale", "shift", "flip", "garbage"}


def arguments(fault):
    """Every root and group size, since evidence is thinnest in small groups, as it is in one element."""
    words = ["--dtype", fault.dtype, "--count", "1,300,1021", "--mode", "blocking,nonblocking"]
    if fault.kind == "saturate":
        return [*words, "--case", "numerics/overflow*"]
    if (
        fault.collective == "sendrecv"
        and fault.kind in TRAVELS
        and fault.rank is not None
        and fault.peer is None
    ):
        # Only messages to or from several peers can single out a rank.
        return [*words, "--case", "sendrecv/all*pairs*", "--repeat", 2]
    if fault.kind == "unscaled":
        return [*words, "--op", "avg", "--suite", fault.collective]
    suite = "alltoall" if fault.collective == "alltoallv" else fault.collective
    # These two know nothing more of such faults, and take the longest.
    return [*words, "--suite", suite, "--exclude", "*sentinel values", "--exclude", "*watched memory"]


@dataclass
class Answer:
    """What dtest made of one fault."""

    fault: Planted
    code: int
    failures: list

    @property
    def caught(self):
        return self.code == 1 and any(failure["kind"] == "wrong_data" for failure in self.failures)

    @property
    def unjust(self):
        return [each for each in self.failures if set(each["culprits"]) - {self.fault.rank}]

    @property
    def main_finding(self):
        """The failures that agree in site and culprits, of which there are most.

        Groups of one and two are left out, as in them every block is between one pair of ranks.
        """
        findings = defaultdict(list)
        for failure in self.failures:
            if not re.search(r"\branks=[12]\b", failure["rerun"]):
                findings[failure["site"], *failure["culprits"]].append(failure)
        return max(findings.values(), key=len, default=[])

    @property
    def right(self):
        fault = self.fault
        culprits = [] if fault.rank is None else [fault.rank]
        verdicts = [(each["site"], each["culprits"]) == (fault.site, culprits) for each in self.main_finding]
        return self.caught and bool(verdicts) and all(verdicts)

    def describe(self, failures):
        text = f"{self.fault}: is '{self.fault.site}'"
        if not failures:
            return f"{text}; no failure in a group of 3 or more, exit {self.code}"
        last = failures[-1]
        return (
            f"{text}; {len(failures)} of {len(self.failures)} failures"
            f" like '{last['site']}' {last['culprits']}\n"
            f"    {last['message'].splitlines()[0]}\n    {last['rerun']}"
        )


def plant(folder, fault, ranks):
    job = Shell(folder).mpirun(ranks, DTEST, *arguments(fault), env=fault.env)
    assert job.code in (0, 1), job
    return Answer(fault, job.code, [failure for failure in job.failures if not failure["known"]])


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    return [plant(tmp_path_factory.mktemp("fault"), fault, 4 + i % 2) for i, fault in enumerate(PLANTED)]


def test_every_fault_is_caught(answers):
    assert [str(answer.fault) for answer in answers if not answer.caught] == []


def test_no_case_blames_an_innocent_rank(answers):
    unjust = [answer.describe(answer.unjust) for answer in answers if answer.unjust]
    assert not unjust, "\n".join(unjust)


def test_nine_in_ten_get_the_right_kind_and_culprit(answers, capsys):
    misses = [answer.describe(answer.main_finding) for answer in answers if not answer.right]
    right = len(answers) - len(misses)
    with capsys.disabled():
        print(f"\nright kind and culprit: {right} of {len(answers)}")
        print(*misses, sep="\n")
    assert right >= 0.9 * len(answers)


def test_a_fault_seen_only_in_a_pair_is_caught_but_not_explained():
    fault = PLANTED[0]
    failure = {"kind": "wrong_data", "site": fault.site, "culprits": [fault.rank], "message": ""}
    in_pair, in_three = (Answer(fault, 1, [failure | {"rerun": f"ranks={size}"}]) for size in (2, 3))
    assert in_pair.caught and not in_pair.right and in_three.right


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_write_beside_the_scaled_input_of_a_premulsum_is_caught(shell, side):
    """MPI is given a scaled copy of the input, out of reach of the input's own guards."""
    cases = ["--suite", "allreduce,reduce,reducescatter", "--case", "*/exact/*", "--op", "premulsum"]
    cases += ["--dtype", "float32", "--count", "1,1021", "--ranks", 3, "--layout", "send+1"]
    env = faulty(f"write_{side}", collective="all", side="sender", rank=1, extent="element")
    job = shell.mpirun(3, DTEST, *cases, env=env)
    assert job.code == 1 and set(job.statuses) == {"failed"}, job
    for failure in job.failures:
        assert failure["culprits"] == [1] and f"a write {side} the input" in failure["message"], job


@pytest.mark.parametrize(
    "kind,rank,case,finding",
    [
        ("early_barrier", None, "barrier/*", "assertion"),
        ("early_barrier", 0, "barrier/*", "assertion"),
        ("early_barrier", 2, "barrier/*", "assertion"),
        ("reorder", None, "sendrecv/*", "misplaced block"),
        ("reorder", 1, "sendrecv/*", "misplaced block"),
        ("split_ignores_keys", None, "comm/split*", "exception"),
        ("free_leaks", None, "comm/*leaks*", "leak"),
        ("free_leaks", 3, "comm/*leaks*", "leak"),
    ],
)
def test_a_broken_promise_is_caught(shell, kind, rank, case, finding):
    job = shell.mpirun(4, DTEST, "--case", case, "--level", "smoke", env=faulty(kind, rank=rank))
    assert job.code == 1, job
    assert any(finding in (failure["kind"], failure["site"]) for failure in job.failures), job
    assert rank is None or all(set(failure["culprits"]) <= {rank} for failure in job.failures), job
