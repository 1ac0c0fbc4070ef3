"""`dtest launch`, `--resume` and `dtest report`."""

import os
import shutil
import signal

import pytest
from harness import DATA, DTEST, FAULTS, IS_MPICH, MPIRUN, SAMPLES, assert_refused, fault

TABLE = ["--suite", "table", "--timeout", 2]


@pytest.mark.parametrize("name,rank", [("segfault", 1), ("kill", 0), ("stop", 0), ("loop", 3)])
def test_every_other_case_runs_into_one_report(shell, name, rank):
    job = shell.launch(4, FAULTS, *TABLE, env=fault(name, rank))
    assert (job.code, job.statuses, job.results["attempts"]) == (1, ["passed", "failed", "passed"], 2), job
    # Under MPICH no rank outlives a killed rank 0 to name it.
    assert job.failures[0]["culprits"] == ([] if IS_MPICH and name == "kill" else [rank])
    assert "FAILED  table/faulty" in job.out and job.out.splitlines()[-1].startswith(
        "FAILED: 2 passed, 1 failed"
    )


def test_a_fatal_last_case_needs_no_restart_and_no_results_folder(shell):
    command = [FAULTS, "launch", "-np", 3, "--backend", "mpi", "--case", "table/faulty"]
    job = shell.run(*command, env=fault("abort", 2) | {"OMPI_ALLOW_RUN_AS_ROOT": ""})
    assert job.code == 1 and "resuming" not in job.out, job
    assert [path for path in shell.folder.iterdir() if path.is_dir()] == []
    rerun = job.out.split("rerun: ")[1].splitlines()[0]
    assert "SIGABRT" in shell.run("sh", "-c", rerun, env=fault("abort", 2)).out


def test_it_gives_up_without_progress(shell):
    job = shell.launch(2, FAULTS, *TABLE, env=fault("segfault", 1, "MPI_Comm_dup"))
    assert (job.code, job.results["attempts"]) == (3, 2) and "giving up" in job.err, job
    job = shell.launch(2, FAULTS, "--suite", "chaos", "--max-restarts", 1, env={"CHAOS": "abort 1 0 0\n" * 4})
    assert (job.code, job.statuses) == (3, ["failed", "failed", "not_run", "not_run"]), job


def test_launcher_arguments_pass_through(shell):
    job = shell.launch(2, DTEST, "--case", "adds*", "--", "-x", "NCCL_NET=Planted")
    assert job.results["variables"]["NCCL_NET"] == "Planted"


def test_srun_is_driven(shell):
    srun = shell.folder / "srun"
    srun.write_text(f'#!/bin/sh\necho "$1 $2 $3 $4" > words; n=$2; shift 4; exec {MPIRUN} -np $n "$@"\n')
    srun.chmod(0o755)
    job = shell.launch(2, DTEST, "--case", "adds*", "--launcher", srun, "--", "--mpi=pmix")
    assert job.code == 0, job
    assert (shell.folder / "words").read_text() == "-n 2 --kill-on-bad-exit --mpi=pmix\n"


@pytest.mark.parametrize(
    "arguments,words",
    [
        ("", "-np N"),
        ("-np 0", "1 to 65536"),
        ("-np 2 --suit x", "--suite"),
        ("-np 2 --suite x", "unknown suite"),
        ("-np 2 --launcher no-such-program", "cannot start the launcher"),
        ("-np 2 --launcher true", "wrote no journal"),
        ("-np 4 -- -np 2", "would overrule"),
        ("-np 2 --case :", "a lone"),
        ("-np 2 --nccl-lib .", "no libnccl.so.2"),
    ],
)
def test_a_bad_launch_does_not_pass_on_an_earlier_run(shell, arguments, words):
    assert shell.mpirun(1, DTEST, "--case", "adds*").code == 0
    assert_refused(
        shell.run(DTEST, "launch", "--backend", "mpi", "--results", "results", *arguments.split()), words
    )


def test_a_killed_launch_leaves_no_process(shell):
    job = shell.start(2, FAULTS, "--suite", "endless", launch=True)
    assert job.wait_for("looping")
    assert_refused(shell.mpirun(1, DTEST), "another dtest is writing")
    os.killpg(job.process.pid, signal.SIGKILL)
    assert job.wait().statuses == ["passed", "failed", "not_run"]


@pytest.mark.parametrize("ranks,arguments", [(4, ["--seed", 2]), (3, []), (4, ["--case", "*r*"])])
def test_resume_refuses_another_plan(shell, ranks, arguments):
    first = shell.mpirun(4, FAULTS, *TABLE, env=fault("abort", 1))
    assert_refused(shell.mpirun(ranks, FAULTS, *TABLE, "--resume", *arguments), "another plan")
    assert first.statuses == ["passed", "failed", "not_run"]


def test_a_reused_folder_never_mixes_runs(shell):
    assert shell.mpirun(2, SAMPLES, "--suite", "good").code == 0
    job = shell.mpirun(2, FAULTS, *TABLE, env=fault("kill", 0))
    assert (
        not (job.results_folder / "junit.xml").exists() and not (job.results_folder / "results.json").exists()
    )
    job = shell.mpirun(2, DTEST, "--case", "adds*")
    assert job.statuses == ["passed"]
    assert sorted(path.name for path in job.results_folder.iterdir()) == [
        "earlier",
        "journal.jsonl",
        "junit.xml",
        "report.html",
        "results.json",
    ]


def test_a_disk_that_fills_in_mid_run_is_no_pass(shell):
    limited = ["sh", "-c", 'trap "" XFSZ; exec prlimit --fsize=12000000 "$@"', "sh", DTEST]
    arguments = [
        "--backend",
        "mpi",
        "--results",
        "results",
        "--dtype",
        "int8",
        "--op",
        "sum",
        "--layout",
        "aligned",
    ]
    job = shell.run(
        *limited, *arguments, "--suite", "allreduce", "--count", ",".join(map(str, range(1, 9000)))
    )
    assert job.code == 3 and "File too large" in job.err and "PASSED" not in job.out, job


def test_report_rebuilds_the_same_reports(shell):
    job = shell.mpirun(4, SAMPLES, "--suite", "text,good")
    reports = {name: (job.results_folder / name).read_bytes() for name in ("results.json", "junit.xml")}
    for name in reports:
        (job.results_folder / name).unlink()
    assert shell.run(DTEST, "report", "results").code == 1
    assert reports == {name: (job.results_folder / name).read_bytes() for name in reports}


def test_report_reads_a_stored_journal_with_a_torn_last_line(shell):
    assert_refused(shell.run(DTEST, "report", "results"), "no journal")
    (shell.folder / "results").mkdir()
    journal = shutil.copy(DATA / "journal-format-1.jsonl", shell.folder / "results/journal.jsonl")
    os.truncate(journal, journal.read_text().rindex('"status":"passed"'))
    job = shell.run(DTEST, "report", "results")
    assert (job.code, job.statuses) == (3, ["passed", "failed", "failed"]), job
    assert [failure["kind"] for failure in job.failures] == ["crash", "lost"]


def test_a_crash_at_exit_is_recorded(shell):
    job = shell.launch(2, FAULTS, *TABLE, env=fault("abort", 1, "exit"))
    assert (job.code, job.results["exit_code"], job.statuses) == (1, 1, ["passed"] * 3 + ["failed"]), job


def test_resume_refuses_another_binary_or_other_nccl_settings(shell):
    assert shell.mpirun(2, FAULTS, *TABLE, "--fail-fast", env=fault("throw", 1)).code == 1
    assert_refused(shell.mpirun(2, FAULTS, *TABLE, "--resume", env={"NCCL_ALGO": "Tree"}), "another plan")
    # The same tests, but for the linker's build id.
    binary = bytearray(FAULTS.read_bytes())
    binary[binary.index(b"\3\0\0\0GNU\0") + 8] ^= 1
    rebuilt = shell.folder / "rebuilt"
    rebuilt.write_bytes(binary)
    rebuilt.chmod(0o755)
    assert_refused(shell.mpirun(2, rebuilt, *TABLE, "--resume"), "another plan")
    job = shell.mpirun(2, FAULTS, *TABLE, "--resume", env={"NCCL_DEBUG": "INFO"})
    assert job.statuses == ["passed", "failed", "passed"], job


def test_a_launcher_that_outstays_its_job_is_ended(shell):
    stuck = shell.folder / "stuck"
    stuck.write_text(f'#!/bin/sh\n{MPIRUN} "$@" || exec sleep 1000\n')
    stuck.chmod(0o755)
    job = shell.launch(2, FAULTS, *TABLE, "--launcher", stuck, env=fault("abort", 1))
    assert (job.code, job.statuses) == (1, ["passed", "failed", "passed"]), job
