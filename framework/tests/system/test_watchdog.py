"""Each path through the watchdog, with room for a sanitizer's slowness."""

import os
import resource
from pathlib import Path

import pytest
from harness import FAULTS, MPIRUN, SAMPLES, fault, tagged_processes


def test_a_healthy_run(shell):
    assert shell.mpirun(4, SAMPLES, "--suite", "good,platform").code == 0


def test_every_rank_raises_its_limit_on_open_files(shell):
    limited = ["sh", "-c", 'ulimit -Sn 300 && ulimit -Hn 900 && exec "$@"', "sh"]
    command = [FAULTS, "--backend", "mpi", "--suite", "table"]
    job = shell.spawn(MPIRUN, "-np", 3, *limited, *command, env=fault("sleep", 1))
    assert job.wait_for("3 ranks"), job
    ranks = [
        pid for pid in tagged_processes(job.tag) if Path(f"/proc/{pid}/exe").resolve() == FAULTS.resolve()
    ]
    assert [resource.prlimit(pid, resource.RLIMIT_NOFILE) for pid in ranks] == [(900, 900)] * 3
    job.process.terminate()
    job.wait()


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
    # The assertion comes after an all-reduce, so it convicts nobody.
    named = job.failures[0]["seen_by" if kind == "assertion" else "culprits"]
    assert (job.failures[0]["kind"], named) == (kind, [rank]), job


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
