"""Every suite on the NCCL stand-in."""

import re

import pytest
from harness import DTEST, SANITIZE

# The stand-in runs a kernel a thread at a time. Smoke does so at every size, and standard at the small ones.
SMALL_KERNELS = {"STANDIN_KERNEL_ELEMENTS": 4097}
RUNS = [(ranks, "smoke") for ranks in (1, 2, 3, 8)] + ([] if SANITIZE else [(1, "standard"), (2, "standard")])


@pytest.mark.parametrize("ranks,level", RUNS)
def test_every_suite(shell, ranks, level):
    # 100 MiB end the ladder at 32 MiB, or in place at 64.
    # Under a sanitizer the calls of 64 MiB, and the threads of large kernels, run on 2 ranks alone.
    env = SMALL_KERNELS | {"STANDIN_MEMORY": 100 << 20} if level == "standard" else {}
    env |= SMALL_KERNELS | {"STANDIN_MEMORY": 60 << 20} if SANITIZE and ranks != 2 else {}
    arguments = ["--level", level, "--expect-ranks", ranks]
    # The next test has a share of these, which take minutes on the stand-in.
    arguments += ["--exclude", "*many calls*", "--exclude", "*sentinel values"] if level == "standard" else []
    job = shell.mpirun(ranks, DTEST, *arguments, backend="nccl", env=env, seconds=600)
    assert job.code == 0, job
    assert job.results["backend"]["name"] == "nccl"
    assert {rank["device"] for rank in job.results["ranks"]} == {"dtest stand-in (not a GPU)"}
    skipped = {case["reason"] for case in job.results["cases"] if case["status"] == "skipped"}
    spared = {reason for reason in skipped if "one-rank avg or premulsum of float8" in reason}
    spared |= {reason for reason in skipped if "STANDIN_MEMORY" in env and "NOT ENOUGH MEMORY" in reason}
    spared |= {reason for reason in skipped if re.search("needs at least|more than one host", reason)}
    spared |= {
        reason for reason in skipped if re.fullmatch("NCCL 2.28.9 has no .*; that needs 2.(29|31).*", reason)
    }
    assert skipped - spared == {
        "NCCL has no 16-bit integers",
        "NCCL has no scans",
        "NCCL has no uneven all-gather",
        "NCCL has no uneven reduce-scatter",
        "all_to_all has no in-place form",
    }
    assert all("ranks=1" in case["id"] for case in job.results["cases"] if case["status"] == "known")


def test_sentinels_and_a_long_run(shell):
    cases = [
        "--case",
        "*sentinel values/*count=64,ranks=3*",
        "--case",
        "stress/many calls of all kinds/calls=1000,ranks=3",
    ]
    job = shell.mpirun(3, DTEST, *cases, backend="nccl", seconds=600)
    assert job.code == 0 and job.statuses.count("passed") > 10, job


def test_wrong_data_reads_the_same_whichever_way_it_is_checked(shell):
    case = ["--case", "allreduce/exact/dtype=float32,op=sum,count=5000,ranks=2"]
    messages = []
    for env in ({}, SMALL_KERNELS):
        job = shell.mpirun(2, DTEST, *case, backend="nccl", env=env | {"STANDIN_FAULT": "flip_bit,rank=1"})
        assert job.statuses == ["failed"], job
        messages.append([failure["message"] for failure in job.failures])
    assert messages[0] == messages[1]
