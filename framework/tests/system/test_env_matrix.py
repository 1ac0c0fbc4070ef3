"""`dtest launch --env-matrix`."""

import os
import signal
import time

import pytest
from harness import DTEST, FAULTS, HAS_NCCL, IS_MPICH, MPIRUN, SAMPLES, assert_refused, fault

ADDS = ["--case", "allreduce/adds*"]
REPORTS = ("results.json", "junit.xml")


def ids(job, status=None):
    return [case["id"] for case in job.results["cases"] if status in (None, case["status"])]


def launcher(shell, script):
    """Runs `script` before mpirun."""
    path = shell.folder / "launcher"
    path.write_text(f'#!/bin/sh\n{script}\nexec {MPIRUN} "$@"\n')
    path.chmod(0o755)
    return ["--launcher", path]


def assert_report_rebuilds(shell, job):
    reports = {name: (job.results_folder / name).read_bytes() for name in REPORTS}
    for name in REPORTS:
        (job.results_folder / name).unlink()
    assert shell.run(DTEST, "report", "results").code == job.code
    assert reports == {name: (job.results_folder / name).read_bytes() for name in REPORTS}


def test_the_default_matrix_gives_one_report_and_one_verdict(shell):
    job = shell.launch(2, DTEST, "--env-matrix", *ADDS, backend="nccl" if HAS_NCCL else "mpi")
    titles = ["as is", "NCCL_P2P_DISABLE=1", "NCCL_P2P_DISABLE=1,NCCL_SHM_DISABLE=1", "NCCL_NVLS_ENABLE=0"]
    assert job.code == 0, job
    assert ids(job, "passed")[1:] == [f"{ids(job)[0]}/{title}" for title in titles[1:]]
    assert [path.parent for path in job.results_folder.rglob("junit.xml")] == [job.results_folder]
    assert ("no effect" in job.results["notice"]) != HAS_NCCL
    assert job.results["transports"] == (
        ["NET/IB", "NET/IB/GDRDMA", "P2P/CUMEM", "SHM/direct"] if HAS_NCCL else []
    )
    lines = job.out.splitlines()
    assert lines[:4] == [f"dtest: combination {n} of 4: {title}" for n, title in enumerate(titles, 1)]
    assert all(title in line and "1 passed" in line for title, line in zip(titles, lines[-5:-1], strict=True))
    assert lines[-1].startswith("PASSED: 4 passed") and len(lines) == (14 if HAS_NCCL else 10), job


def test_a_fatal_case_restarts_its_combination_and_has_a_rerun_line(shell):
    matrix = ["--env-matrix", "FAULT=abort,unset", "--env-matrix=FAULT_RANK=1"]
    job = shell.launch(2, FAULTS, "--suite", "table", *matrix, env=fault("throw", 0))
    assert (job.code, job.statuses) == (1, ["passed", "failed"] + ["passed"] * 4), job
    assert ids(job, "failed") == ["table/faulty/FAULT=abort,FAULT_RANK=1"]
    assert_report_rebuilds(shell, job)
    rerun = shell.run("sh", "-c", job.failures[0]["rerun"], env=fault("throw", 0))
    assert rerun.code == 1 and "SIGABRT" in rerun.out and "culprit: rank 1" in rerun.out, rerun


def test_a_rerun_line_unsets_too_and_needs_no_results_folder(shell):
    command = [FAULTS, "launch", "-np", 2, "--launcher", MPIRUN, "--backend", "mpi", "--case", "table/faulty"]
    job = shell.run(*command, "--env-matrix", "FAULT=throw; B=unset C=$x'/", env=fault("", 1))
    assert job.code == 1 and "table/faulty/FAULT=throw,B=unset,C=$x'%2F" in job.out, job
    assert "no effect" not in job.out and [path for path in shell.folder.iterdir() if path.is_dir()] == []
    launcher(shell, 'echo "${B-none} $C $*" > seen')
    rerun = job.out.split("rerun: ")[1].splitlines()[0].replace(f" --launcher {MPIRUN}", "")
    assert shell.run("sh", "-c", rerun + " --launcher ./launcher", env=fault("", 1) | {"B": 1}).code == 1
    seen = (shell.folder / "seen").read_text()
    assert seen.startswith("none $x'/ ") and (IS_MPICH or " -x FAULT -x C " in seen)


def test_a_combination_that_cannot_start_or_is_cut_short_stops_no_other(shell):
    script = launcher(shell, 'case $A in refused) echo "no such host" >&2; exit 2;; fine) FAULT=; esac')
    arguments = ["--suite", "table", "--max-restarts", 0, *script, "--env-matrix"]
    job = shell.launch(2, FAULTS, *arguments, "A=refused,fine")
    assert (job.code, job.statuses) == (2, ["passed"] * 3 + ["not_run"] * 3 + ["failed"]), job
    assert ids(job, "failed") == ["dtest/set-up/A=refused"]
    assert "no such host" in job.failures[0]["message"] and "no such host" in job.err
    assert_report_rebuilds(shell, job)

    job = shell.launch(2, FAULTS, *arguments, "A=cut,fine", env=fault("abort", 1, "MPI_Comm_dup"))
    assert job.code == 3 and len(ids(job, "passed")) == len(ids(job, "not_run")) == 3, job
    assert len(set(ids(job))) == len(ids(job))
    assert_report_rebuilds(shell, job)


@pytest.mark.skipif(not HAS_NCCL, reason="it needs the stand-in")
def test_a_combination_that_tests_something_else_is_no_pass(shell):
    script = launcher(shell, "export NCCL_SHM_DISABLE=1")
    matrix = ["--env-matrix", "NCCL_SHM_DISABLE=0,1"]
    job = shell.launch(1, FAULTS, "--case", "table/before", *script, *matrix, backend="nccl")
    assert job.code == 2 and ids(job, "failed") == ["dtest/set-up/NCCL_SHM_DISABLE=0"], job
    assert "NCCL_SHM_DISABLE=1, not 0" in job.failures[0]["message"]
    job = shell.launch(1, SAMPLES, "--case", "needs a cluster", "--env-matrix", "A=1")
    assert job.code == 2 and "every case" in job.failures[0]["message"], job


def test_an_earlier_run_never_stands_for_this_one(shell):
    arguments = [1, FAULTS, "--case", "table/before", "--env-matrix", "A=1,2"]
    assert shell.launch(*arguments).code == 0
    for other in (["--seed", 2], ["--env-matrix", "B=1"]):
        assert_refused(shell.launch(*arguments, *other, "--resume"), "another plan")
    job = shell.launch(*arguments, "--launcher", "false")
    assert job.code == 2 and ids(job, "not_run") == ["dtest/launch/A=1", "dtest/launch/A=2"], job
    assert ids(job, "passed") == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_loses_nothing_and_resume_goes_on(shell, stop):
    script = launcher(shell, 'if [ "$A" != 2 ]; then export GO_ON=1; fi')
    arguments = [1, FAULTS, "--suite", "endless", *script, "--env-matrix", "A=1,2,3"]
    job = shell.start(*arguments, launch=True)
    log = job.results_folder / "env-matrix/2/stdout.log"
    while not (log.exists() and "looping" in log.read_text()):
        assert job.process.poll() is None and time.time() - job.logs[1].stat().st_mtime < 120, job
        time.sleep(0.02)
    assert_refused(shell.launch(*arguments), "another dtest is writing")
    os.killpg(job.process.pid, stop)
    assert job.wait(20).statuses == ["passed"] * 4 + ["failed"] + ["not_run"] * 4, job
    assert job.results["exit_code"] == 3 and job.code in (3, -signal.SIGKILL)
    assert "combination 3" not in job.out and job.out.splitlines()[-1].startswith("CUT SHORT"), job

    resumed = shell.launch(*arguments, "--resume", env={"GO_ON": 1})
    assert (resumed.code, resumed.statuses) == (0, ["passed"] * 9), resumed
    assert resumed.results["cases"][:4] == job.results["cases"][:4]


def test_list_names_every_combination(shell):
    choice = ["--case", "table/before", "--case", "slow/healthy/step=1,ranks=1"]
    job = shell.launch(1, FAULTS, "--list", *choice, "--env-matrix", "A=1,2")
    cases = ["table/before/", "slow/healthy/step=1,ranks=1,"]
    assert (job.code, job.out.split()) == (0, [f"{case}A={a}" for a in (1, 2) for case in cases]), job
    assert not job.results_folder.exists()


@pytest.mark.parametrize(
    "arguments,words",
    [
        (["A"], "'A' has no '='"),
        (["A-B=1"], "'A-B' is not a variable's name"),
        (["=1"], "'' is not a variable's name"),
        (["A=1;A=2"], "A is named twice"),
        (["--env-matrix", "NCCL_P2P_DISABLE=0"], "NCCL_P2P_DISABLE is named twice"),
        (["A="], "A has no values"),
        (["A=1, 2"], "A has an empty value"),
        (["A=1,1"], "'1' twice"),
        (["A=\x1b"], "not plain text"),
        ([""], "the value is empty"),
        (["A=1,2,3,4,5 B=1,2,3,4,5 C=1,2,3"], "C brings it to 75 combinations"),
        (["DTEST_SEED=1,2"], "DTEST_SEED"),
        (["A=1", "--", "-x", "A=2"], "sets A too"),
        (["LD_LIBRARY_PATH=a", "--nccl-lib", "."], "would overrule --nccl-lib"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(shell, arguments, words):
    job = shell.launch(1, DTEST, *ADDS, "--env-matrix", *arguments)
    assert_refused(job, "--env-matrix", words)
    assert not job.results_folder.exists()


def test_it_is_refused_without_launch(shell):
    assert_refused(shell.run(DTEST, "--env-matrix", "A=1,2"), "--env-matrix")
