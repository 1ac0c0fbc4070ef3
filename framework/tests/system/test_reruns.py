"""A rerun or a resume has all that made the failure show, or is refused."""

import pytest
from harness import FAULTS, HAS_NCCL, IS_MPICH, LOST_CHECKS, STANDIN, assert_refused, fault

RUN = [LOST_CHECKS, "--backend", "mpi", "--results", "results"]
RERUN = [*RUN, "--rerun-failed", "results"]


def edit_journal(shell, old, new):
    journal = shell.folder / "results/journal.jsonl"
    assert old in journal.read_text()
    journal.write_text(journal.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("options", "weaker"),
    [
        (["--suite", "rare", "--repeat", 50], ["--repeat", 2]),
        (["--suite", "rare", "--duration", 0.2], ["--repeat", 2]),
        (["--suite", "excused", "--strict"], ["--strict=false"]),
        (["--suite", "fine,skipped", "--fail-on-skip"], ["--fail-on-skip=false"]),
    ],
)
def test_options_are_carried_over(shell, options, weaker):
    assert shell.run(*RUN, *options).code == 1
    assert_refused(shell.run(*RERUN, *weaker), "may hide")
    for _ in range(2):
        job = shell.run(*RERUN)
        assert job.code == 1 and job.statuses == ["failed"], job
    assert (shell.folder / "results/earlier/1/results.json").exists()


def test_a_failed_case_may_not_be_skipped(shell):
    assert shell.run(*RUN, "--suite", "moody").code == 1
    job = shell.run(*RERUN, env={"SKIP": 1})
    assert job.code == 1 and "never tested: the rerun of moody/fails or skips" in job.out, job


def test_a_failure_outside_the_cases_needs_the_whole_run(shell):
    assert shell.run(*RUN, "--suite", "twins", env={"CHECK_BEFORE_MAIN": 1}).code == 1
    assert_refused(shell.run(*RERUN), "dtest/outside any case")


def test_other_settings_are_refused(shell):
    settings = {
        "UCX_TLS": "tcp",
        "OMPI_MCA_coll_basic_priority": 5,
        "MPIR_CVAR_BCAST_INTRA_ALGORITHM": "auto",
    }
    job = shell.run(*RUN, "--suite", "twins", env=settings)
    assert "OMPI_MCA_coll_basic_priority=5" in job.failures[0]["rerun"]
    assert_refused(shell.run(*RERUN), "UCX_TLS=tcp", "OMPI_MCA_coll_basic_priority=5")
    assert shell.run(*RERUN, env=settings).code == 1
    edit_journal(shell, job.results["backend"]["version"], "Another MPI 1.0")
    assert_refused(shell.run(*RERUN, env=settings), "Another MPI 1.0")


@pytest.mark.skipif(IS_MPICH, reason="-x is Open MPI's")
def test_the_launchers_variables_are_needed(shell):
    rerun = [1, LOST_CHECKS, "--rerun-failed"]
    assert (
        shell.launch(1, LOST_CHECKS, "--suite", "twins", "--", "-x", "KERNEL", env={"KERNEL": "fast"}).code
        == 1
    )
    assert_refused(shell.launch(*rerun, "results"), "a value for KERNEL")
    assert shell.launch(1, LOST_CHECKS, "--suite", "twins", "--env-matrix", "KERNEL=fast").code == 1
    assert_refused(shell.launch(*rerun, "results/env-matrix/1", env={"KERNEL": "slow"}), "KERNEL=fast")
    assert shell.launch(*rerun, "results/env-matrix/1", env={"KERNEL": "fast"}).code == 1


def test_a_hang_keeps_its_deadline(shell):
    assert shell.run(FAULTS, *RUN[1:], "--suite", "table", "--timeout", 2, env=fault("sleep", 0)).code == 3
    assert_refused(shell.run(FAULTS, *RERUN[1:], "--timeout", 30), "--timeout 30 may hide")


def test_a_finished_run_is_not_resumed(shell):
    assert shell.run(*RUN, "--suite", "fine").code == 0
    assert_refused(shell.run(*RUN, "--suite", "fine", "--resume"), "has finished")


def test_another_host_is_refused(shell):
    options = ["--suite", "moody", "--fail-fast"]
    host = shell.run(*RUN, *options).results["ranks"][0]["host"]
    edit_journal(shell, f'"host":"{host}"', '"host":"elsewhere"')
    for again in (RERUN, [*RUN, *options, "--resume"]):
        assert_refused(shell.run(*again), "other hardware: rank 0 ran on host elsewhere")


@pytest.mark.skipif(not HAS_NCCL, reason="it needs the stand-in")
def test_another_gpu_is_refused(shell):
    run = [LOST_CHECKS, "--results", "results", "--suite", "moody", "--fail-fast"]
    env = STANDIN | {"NCCL_BUFFSIZE": 65536}
    assert shell.run(*run, env=env).code == 1
    for again in (["--resume"], ["--rerun-failed", "results"]):
        assert_refused(
            shell.run(*run, *again, env=env | {"CUDA_VISIBLE_DEVICES": 1}), "other hardware", "GPU-"
        )
    assert_refused(shell.run(*run, "--rerun-failed", "results", env=STANDIN), "NCCL_BUFFSIZE=65536")
