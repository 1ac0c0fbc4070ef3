"""The life cycle of communicators, and several GPUs in one process, on the stand-in."""

import re

import pytest
from harness import BUILD, DTEST, FAULTY_MPI, MPIRUN, STANDIN, assert_refused

NEWEST = {"STANDIN_NCCL_VERSION": 23207, "STANDIN_KERNEL_ELEMENTS": 0}
STARTS = {"init/bench", "split/bench", "shrink/bench"}
ONE_SIZE = ["-b", "4K", "-e", "4K"]


def run(shell, *arguments, ranks=3, program=DTEST, command=None, **variables):
    return shell.mpirun(ranks, program, *arguments, backend="nccl", env=NEWEST | variables, command=command)


def having(job, status):
    return {case["test"] for case in job.results["cases"] if case["status"] == status}


@pytest.mark.parametrize(
    "fault,failed",
    [
        ("none", set()),
        (
            "bad_recovery",
            {"shrink with abort after a rank has stopped", "revoke and shrink after a rank has stopped"},
        ),
        ("lax_revoke", {"revoke and shrink after a rank has stopped"}),
        ("bad_grow", {"grow"}),
        ("bad_resume", {"suspend and resume"}),
        ("bad_scalable", {"a start from several IDs"}),
        ("early_scalar", {"a scalar on the device"}),
    ],
)
def test_each_step_of_the_life_cycle_is_checked(shell, fault, failed):
    env = {"STANDIN_FAULT": fault} if failed else {}
    job = run(shell, "--suite=lifecycle", "--experiment-time=0", **env)
    assert job.code == int(bool(failed)) and having(job, "failed") == failed, job
    assert "skipped" not in job.statuses, job


def test_an_old_version_skips_each_step_by_name(shell):
    job = run(shell, "--suite=lifecycle", STANDIN_NCCL_VERSION=21805)
    assert job.code == 0 and having(job, "passed") == {"a scalar on the device"}, job
    reasons = " ".join(case.get("reason", "") for case in job.results["cases"])
    assert all(version in reasons for version in ("2.23.4", "2.27", "2.28.7", "2.29.2", "2.29.7")), reasons


def test_without_its_memory_manager_nccl_cannot_suspend(shell):
    job = run(shell, "--suite=lifecycle", NCCL_DISABLE_MEM_MANAGER=1)
    assert job.code == 0 and having(job, "skipped") == {"suspend and resume"}, job


def test_bench_refuses_a_kind_of_memory_where_it_has_no_buffers(shell):
    job = run(shell, "--suite=comm", "--memory=window", command="bench")
    assert job.code == 2 and "nothing to time in comm" in job.err, job


def test_bench_times_init_split_and_shrink(shell):
    job = run(shell, "--suite=comm", "--trials=2", command="bench")
    assert job.code == 0 and having(job, "passed") == STARTS, job
    assert all(case["timing"]["median_us"] > 0 for case in job.results["cases"])
    job = run(shell, "--suite=comm", "--trials=2", command="bench", STANDIN_FAULT="flip_bit")
    assert job.code == 1 and having(job, "failed") == STARTS, job


@pytest.mark.parametrize("ranks,hosts,gpus", [(1, "a", 4), (4, "a,a,b,b", 2)])
def test_a_clique_is_checked(shell, ranks, hosts, gpus):
    cases = ["--suite=clique", "--level=smoke", f"--axis=gpus={gpus}", "--experiment-time=0"]
    env = FAULTY_MPI | {"FAULTY_MPI_HOSTS": hosts}
    job = run(shell, *cases, ranks=ranks, **env)
    assert job.code == 0 and job.statuses == ["passed"] * 2, job
    job = run(shell, *cases, ranks=ranks, STANDIN_FAULT="bad_clique,rank=1", **env)
    assert job.statuses == ["failed"] * 2 and {each["kind"] for each in job.failures} == {"wrong_data"}, job


def test_a_test_calls_nccl_on_a_clique(shell):
    job = run(shell, "--case=a clique's*", "--experiment-time=0", ranks=1, program=BUILD / "tests/windows")
    assert job.statuses == ["passed", "failed"] and job.failures[0]["kind"] == "wrong_data", job


def perf(shell, *arguments, **variables):
    command = [MPIRUN, "-np", 2, BUILD / "all_reduce_perf", *ONE_SIZE, "-n", 2, "-g", 2, *arguments]
    return shell.run(*command, env=STANDIN | NEWEST | variables)


@pytest.mark.parametrize("flags", [[], ["-G", 2], ["-m", 2], ["-z", 1]])
def test_under_a_launcher_each_process_has_several_gpus(shell, flags):
    job = perf(shell, *flags, STANDIN_LOG="log")
    devices = re.findall(r"^#  Rank +(\d) .* device +(\d)", job.out, re.MULTILINE)
    assert job.code == 0 and devices == [(str(rank),) * 2 for rank in range(4)], job
    assert (shell.folder / "log").read_text().count("ranks=4") == 2
    job = perf(shell, *flags, STANDIN_FAULT="flip_bit,rank=3")
    assert job.code == 1 and "FAILED" in job.out, job


def test_what_needs_a_process_for_each_gpu_is_refused(shell):
    assert_refused(perf(shell, "-R", 2), "one process for each GPU")
    assert_refused(perf(shell, "--backend", "mpi"), "-g 2")
    assert_refused(perf(shell, STANDIN_DEVICES=3), "GPU")


@pytest.mark.parametrize("scaling,counts", [("weak", [1024] * 3), ("strong", [1024, 512, 256])])
def test_scaling_over_the_gpus_of_one_process(shell, scaling, counts):
    command = [DTEST, "bench", "--backend=nccl", "--results=results", "--suite=allreduce", *ONE_SIZE]
    job = shell.run(
        *command, "--trials=2", "-g", 4, "--one-process", "--scaling", scaling, env=STANDIN | NEWEST
    )
    ids = [case["id"] for case in job.results["cases"]]
    wanted = [
        f"count={count},ranks=1,clique={gpus},problem=4096"
        for count, gpus in zip(counts, (1, 2, 4), strict=True)
    ]
    assert job.code == 0 and sorted(each.split("op=sum,")[1] for each in ids) == sorted(wanted), job
    assert "efficiency" in job.out and len(job.results["ranks"]) == 1, job
