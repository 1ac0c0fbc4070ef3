"""The fixtures, the requirements and the checks across ranks."""

import pytest
from harness import BACKENDS, BUILD, HAS_NCCL

FIXTURES = BUILD / "tests/fixtures"
NATIVE = BUILD / "tests/native"


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_fixtures_work(shell, backend):
    job = shell.mpirun(4, FIXTURES, "--suite", "good,later", backend=backend)
    assert (job.code, job.statuses) == (0, ["passed"] * 10), job


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "gloo"])
def test_each_need_skips_with_its_reason(shell, backend):
    job = shell.mpirun(4, FIXTURES, "--suite", "skips", backend=backend)
    assert job.code == 2 and set(job.statuses) == {"skipped"}, job
    on_gpus = backend == "nccl"
    for case, reason in zip(
        job.results["cases"],
        [
            "needs at least 5 ranks",
            "needs 2 hosts, and has 1",
            f"needs 5 GPUs, and has {4 if on_gpus else 0}",
            "NOT ENOUGH MEMORY: rank 0 needs",
            f"needs compute capability 10.0, and rank 0 has {'9.0' if on_gpus else 'no GPU'}",
            f"needs the backend rccl, and this is {backend}",
            "needs version 99.1 of the library, and has",
            "needs a multiple of 3 ranks",
            "needs a multiple of 2 ranks",
            "needs at least 5 ranks",
        ],
        strict=True,
    ):
        assert reason in case["reason"]


def test_each_check_names_the_rank_and_the_difference(shell):
    job = shell.mpirun(4, FIXTURES, "--suite", "bad")
    assert (job.code, job.statuses) == (1, ["failed"] * 9 + ["passed"]), job
    for failure, words in zip(
        job.failures,
        [
            "here it is 0.10000000000000002\nrank 2",
            'here it is "b"',
            "here it has 0 elements of int32",
            "first in element 617 of 1000; here that is 5",
            "2 of 4 elements not close, in 1..3; the worst is\n  [3]  expected 4  got 6  off by 2,",
            "expected 1  got nan",
            'with "luck", and threw nothing',
            "24 bytes",
            "no luck",
        ],
        strict=True,
    ):
        assert failure["culprits"] == [2] and words in failure["message"], failure


def test_conformance_has_calls_back_to_back(shell):
    job = shell.mpirun(3, FIXTURES, "--suite", "race", "--dtype", "float32", "--count", 5000, "--ranks", 3)
    assert {case["test"] for case in job.results["cases"] if case["status"] == "failed"} == {
        "eager/stress"
    }, job
    assert {failure["site"] for failure in job.failures} == {"stale data"}, job


@pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")
def test_native_handles(shell):
    command = (3, NATIVE, "--exclude", "launches")
    assert shell.mpirun(*command, backend="nccl").statuses == ["passed"]
    assert shell.mpirun(*command, backend="nccl", env={"STANDIN_FAULT": "flip_bit"}).statuses == ["failed"]
    assert shell.mpirun(*command).statuses == ["skipped"]


@pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")
def test_a_kernel_that_never_ran_fails_its_own_case(shell):
    job = shell.mpirun(3, NATIVE, "--suite", "launches", backend="nccl")
    assert (job.code, job.statuses) == (1, ["failed", "passed", "passed", "passed"]), job
    (failure,) = job.failures
    assert failure["culprits"] == [2] and "invalid configuration argument" in failure["message"], job
