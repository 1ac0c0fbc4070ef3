"""No secret reaches a report, a log or a summary."""

import pytest
from harness import BACKENDS, DTEST, IS_MPICH, LOST_CHECKS

SECRET = "hunter2"
GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}


def assert_kept(shell):
    """The folder also holds what each job printed."""
    files = [path for path in shell.folder.rglob("*") if path.is_file()]
    assert shell.folder / "summary.md" in files
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("launch", [False, True])
def test_a_variable_with_nccls_prefix(shell, launch):
    env = GITHUB | {"NCCL_AUTH_TOKEN": SECRET, "NCCL_BUFFSIZE": "65536"}
    job = shell.mpirun(2, LOST_CHECKS, "--suite", "twins", backend=BACKENDS[-1], launch=launch, env=env)
    assert job.results["variables"] == {"NCCL_AUTH_TOKEN": "(set)", "NCCL_BUFFSIZE": "65536"}
    assert_kept(shell)


@pytest.mark.parametrize("matrix", [[], ["--env-matrix", "COLOUR=red"]])
def test_a_launchers_argument(shell, matrix):
    words = ["-genv", "AT_EXIT", SECRET] if IS_MPICH else ["-x", f"AT_EXIT={SECRET}"]
    job = shell.launch(2, LOST_CHECKS, "--suite", "twins", *matrix, "--", *words, env=GITHUB)
    assert job.code == 1, job
    again = shell.run("sh", "-c", job.failures[0]["rerun"])
    assert again.code == 1 and "1 == 2" in again.out, again
    assert_kept(shell)


def test_a_rerun_line_takes_the_value_from_the_shell(shell):
    words = ["-genv", "AT_EXIT", "check"] if IS_MPICH else ["-x", "AT_EXIT=check"]
    job = shell.launch(2, LOST_CHECKS, "--suite", "static", "--", *words, env={"HOW": "check"})
    line = job.failures[0]["rerun"]
    assert "outside any case" in shell.run("sh", "-c", line, env={"HOW": "check"}).out
    without = shell.run("sh", "-c", line)
    assert without.code == 1 and "had a value for AT_EXIT" in without.out, without


def test_a_stored_baseline(shell):
    bench = [DTEST, "bench", "--backend", "mpi", "--suite", "allreduce", "-b", 8, "-e", 8]
    assert shell.run(*bench, "--results", "new", env={"NCCL_AUTH_TOKEN": "x"}).code == 0
    journal = (shell.folder / "new/journal.jsonl").read_text()
    (shell.folder / "old.jsonl").write_text(journal.replace("(set)", SECRET))
    shell.run(DTEST, "compare", "new", "old.jsonl", "--results", "compared", env=GITHUB)
    (shell.folder / "old.jsonl").unlink()
    assert (shell.folder / "compared/results.json").exists()
    assert_kept(shell)
