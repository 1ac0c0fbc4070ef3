"""What was asked for by name ran, or the run does not pass."""

import os

import pytest
from harness import BUILD, DTEST, HAS_GPU, HAS_NCCL, LOST_CHECKS, MPIRUN, STANDIN, assert_refused

RUN = [LOST_CHECKS, "--backend", "mpi"]
LAUNCH = [LOST_CHECKS, "launch", "-np", 1, "--launcher", MPIRUN]
needs_nccl = pytest.mark.skipif(not HAS_NCCL, reason="it needs the stand-in")


@pytest.mark.parametrize(
    ("program", "options", "words"),
    [
        (LOST_CHECKS, ["--suite", "skipped,fine"], "--suite skipped"),
        (LOST_CHECKS, ["--case", "fine/*", "--case", "skips"], "--case skips"),
        (LOST_CHECKS, ["-tc=passes,skips"], "--test-case skips"),
        (LOST_CHECKS, ["--case", "no pass without one", "-sc=one,typo"], "'typo'"),
        (
            DTEST,
            ["--case", "alltoall/uneven/exact", "--count", 5, "--layout", "aligned,inplace"],
            "--layout inplace",
        ),
    ],
)
def test_all_its_cases_are_skipped(shell, program, options, words):
    job = shell.run(program, "--backend", "mpi", "--results", "results", *options)
    assert job.code == 1 and "passed" in job.statuses, job
    (failure,) = job.failures
    assert failure["message"].startswith("never tested") and words in failure["message"], job


def test_it_has_no_case(shell):
    assert_refused(
        shell.run(DTEST, "--backend", "mpi", "--suite", "barrier,allreduce", "--op", "sum"), "--suite barrier"
    )
    assert_refused(shell.run(DTEST, "--backend", "mpi", "--suite", "broadcast", "--root", "0,7"), "--root 7")


@needs_nccl
def test_an_algorithm_that_never_ran(shell):
    case = ["--case", "allreduce/exact/dtype=float32,op=sum,count=5"]
    job = shell.mpirun(2, DTEST, *case, "--algo", "ring,collnetchain", backend="nccl")
    assert job.code == 1 and job.failures[0]["message"].startswith("never tested: --algo collnetchain\n"), job
    job = shell.mpirun(1, DTEST, *case, "--algo", "ring", backend="nccl")
    assert job.code == 1 and "never tested: --algo ring" in job.out, job


@needs_nccl
@pytest.mark.parametrize(
    ("options", "env", "words"),
    [
        (["--env-matrix", "NCCL_P2P_DISABEL=0,1"], {}, "did you mean NCCL_P2P_DISABLE"),
        (["--env-matrix", "NCCL_AUTH_TOKEN=a,b"], {}, "neither NCCL nor a plugin of it reads"),
        (["--backend", "mpi", "--env-matrix"], {}, "no effect on the backend"),
        (
            ["--env-matrix"],
            {"NCCL_P2P_DISABLE": 1, "NCCL_SHM_DISABLE": 1, "NCCL_NVLS_ENABLE": 0},
            "all the same",
        ),
        ([], {"NCCL_NET_PLUGIN": "nosuch"}, "without the net plugin"),
        ([], {"NCCL_TOPO_FILE": "nosuch.xml"}, "does not exist"),
    ],
)
def test_settings_without_effect(shell, options, env, words):
    assert_refused(shell.run(*LAUNCH, "--suite", "fine", *options, env=STANDIN | env), words)


@needs_nccl
def test_two_libraries_that_are_one(shell):
    (shell.folder / "same").symlink_to(BUILD / "standin")
    job = shell.run(DTEST, "launch", "-np", 1, "bench", "--nccl-lib", "same", "--nccl-lib", BUILD / "standin")
    assert_refused(job, "one file")


@pytest.mark.skipif(HAS_GPU, reason="it needs a machine without a GPU")
def test_no_fall_back_where_a_gpu_was_granted(shell):
    for name, value in [("CUDA_VISIBLE_DEVICES", "0"), ("SLURM_JOB_GPUS", "0"), ("SLURM_GPUS_ON_NODE", "2")]:
        assert_refused(
            shell.run(LOST_CHECKS, "--suite", "fine", env={name: value}), f"{name}={value} grants a GPU"
        )
    none = {"CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "all", "SLURM_GPUS_ON_NODE": "0"}
    assert shell.run(LOST_CHECKS, "--suite", "fine", env=none).code == 0


def test_a_listed_name_chooses_all_its_tests(shell):
    assert shell.run(*RUN, "--case", "same name", "--list").out.count("twins/") == 2


def test_an_axis_cannot_take_a_built_in_name(shell):
    for name in ("algo", "root"):
        assert_refused(shell.run(*RUN, "--suite", "axis", "--list", env={"AXIS": name}), "built-in axis")


def test_a_command_may_follow_options(shell):
    job = shell.run(DTEST, "launch", "-np", 1, "--launcher", MPIRUN, "--backend", "mpi", "doctor")
    assert job.code == 0 and "READY" in job.out, job


@pytest.mark.parametrize("option", ["--config", "--expected-failures"])
def test_inputs_have_limits(shell, option):
    os.mkfifo(shell.folder / "pipe")
    with open(shell.folder / "huge", "wb") as huge:
        huge.truncate(50 << 30)
    for path, words in [
        ("/dev/zero", "a device"),
        ("pipe", "nothing was written"),
        ("huge", "limit of 16 MiB"),
    ]:
        assert_refused(shell.run(*RUN, option, path), f"cannot read {path}", words)
    assert_refused(shell.run("bash", "-c", f'"$@" {option} <(yes)', "-", *RUN), "limit of 16 MiB")


def test_the_ranks_get_what_a_pipe_holds(shell):
    script = '"$@" --config <(echo suite=twins) --expected-failures=<(echo "*name (?)")'
    job = shell.run("bash", "-c", script, "-", *LAUNCH, "--backend", "mpi")
    assert job.code == 0 and "1 passed, 0 failed, 1 known" in job.out, job
