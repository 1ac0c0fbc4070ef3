"""Each path through the watchdog, with room for a sanitizer's slowness."""

import os
from pathlib import Path

import pytest
from harness import FAULTS, SAMPLES, fault, tagged_processes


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


def test_the_search_for_processes_left_behind_passes_those_that_end_meanwhile(monkeypatch):
    def only_for_this_process(method):
        def call(path, **options):
            if path.name == "environ" and path.parent.name != str(os.getpid()):
                raise ProcessLookupError
            return method(path, **options)

        return call

    for name in ("stat", "read_bytes"):
        monkeypatch.setattr(Path, name, only_for_this_process(getattr(Path, name)))
    assert tagged_processes("TEST_BUILD=") == [os.getpid()]
