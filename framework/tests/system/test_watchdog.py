"""Each path through the watchdog, with room for a sanitizer's slowness."""

import pytest
from harness import FAULTS, SAMPLES, fault


def test_a_healthy_run(shell):
    assert shell.mpirun(4, SAMPLES, "--suite", "good,platform").code == 0


def test_a_release_from_inside_the_library(shell):
    job = shell.mpirun(
        4, FAULTS, "--suite", "table", "--mode", "nonblocking", env=fault("error", 1, "MPI_Iallreduce")
    )
    assert job.statuses == ["passed", "failed", "passed"], job


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize(
    "name,place,kind",
    [
        ("require", "destructor", "assertion"),
        ("sleep", "body", "hang"),
        ("abort", "body", "crash"),
        ("exit", "body", "crash"),
        ("kill", "body", "lost"),
        ("term", "body", "lost"),
    ],
)
def test_a_fault(shell, name, place, kind, rank):
    job = shell.launch(4, FAULTS, "--suite", "table", "--timeout", 4, env=fault(name, rank, place))
    assert (job.code, job.statuses) == (1, ["passed", "failed", "passed"]), job
    assert (job.failures[0]["kind"], job.failures[0]["culprits"]) == (kind, [rank]), job
