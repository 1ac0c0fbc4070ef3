"""Every suite on the NCCL stand-in."""

import pytest
from harness import DTEST, SANITIZE


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_every_suite(shell, ranks):
    # The stand-in runs kernels a thread at a time, so the standard level takes minutes with many ranks.
    level = "smoke" if SANITIZE or ranks > 2 else "standard"
    job = shell.mpirun(ranks, DTEST, "--level", level, "--expect-ranks", ranks, backend="nccl", seconds=600)
    assert job.code == 0, job
    assert job.results["backend"]["name"] == "nccl"
    assert {rank["device"] for rank in job.results["ranks"]} == {"dtest stand-in (not a GPU)"}
    skipped = {case["reason"] for case in job.results["cases"] if case["status"] == "skipped"}
    assert skipped - {"needs at least 2 ranks"} == {"NCCL has no 16-bit integers"}
    assert all("ranks=1" in case["id"] for case in job.results["cases"] if case["status"] == "known")
