"""The real NCCL and CUDA libraries, as far as they go without a GPU."""

import pytest
from harness import BUILD, DTEST, HAS_GPU, MPIRUN, assert_refused


def test_the_unique_id_reaches_every_rank(shell):
    job = shell.mpirun(3, BUILD / "tests/nccl_id", env={"NCCL_SOCKET_IFNAME": "lo"})
    assert (job.code, job.statuses) == (0, ["passed", "passed"]), job


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_the_backend_fails_with_cudas_own_words(shell):
    assert_refused(
        shell.run(MPIRUN, "-np", 2, DTEST, "--backend", "nccl"), "cudaGetDeviceCount failed with CUDA error"
    )
