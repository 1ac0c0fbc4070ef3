"""The real UCC, from ci/other-libraries."""

import re

import pytest
from harness import BUILD, DTEST, MPIRUN
from reproducers import reproduce, run_program

ONE_HOST = {"UCX_TLS": "self,sm", "UCC_TLS": "ucp,self", "LD_LIBRARY_PATH": f"{BUILD}/ucc/lib"}
NOT_IN_UCC = {"scatter", "sendrecv", "scan", "memory", "kernels", "onesided", "lifecycle", "clique"}


def run(shell, ranks, *arguments, env=None):
    return shell.mpirun(ranks, DTEST, *arguments, backend="ucc", env=ONE_HOST | (env or {}))


def test_every_algorithm_passes_the_smoke_level_but_for_one_defect(shell):
    job = run(shell, 4, "--level", "smoke", "--algo", "all", "--experiment-time", 0)
    cases = job.results["cases"]
    failed = [case for case in cases if case["status"] == "failed"]
    assert failed and all("ranks=1" in case["id"] for case in failed), job
    assert all("all_to_all_v(" in failure["message"] for failure in job.failures), job
    passed = [case for case in cases if case["status"] == "passed"]
    assert {case["suite"] for case in passed} >= {"allreduce", "reduce", "allgather", "reducescatter", "comm"}
    assert not {case["suite"] for case in passed} & NOT_IN_UCC
    mixed = [case for case in cases if case["suite"] in ("comm", "group", "stress")]
    assert not [case["id"] for case in mixed if re.match("UCC has no (scatter|send)", case.get("reason", ""))]
    assert {"dbt", "sra_knomial", "sparbit", "hybrid"} <= {
        case["id"].partition("algo=")[2] for case in passed
    }


@pytest.mark.parametrize("algorithm", ["hier_rab", "sliding_window"])
def test_an_algorithm_that_cannot_apply_is_no_pass(shell, algorithm):
    job = run(shell, 2, "--suite", "allreduce", "--level", "smoke", "--algo", algorithm)
    assert job.code != 0 and "passed" not in job.statuses and f"{algorithm} needs" in job.out, job


def test_the_average_of_dbt_overflows_and_its_program_shows_that(shell):
    case = "allreduce/exact/dtype=float32,op=avg,count=4096,ranks=3"
    assert run(shell, 3, "--case", case).code == 0
    job = run(shell, 3, "--case", case, "--algo", "dbt", "--experiment-time", 0)
    assert job.code == 1 and "an overflow" in job.failures[0]["message"], job
    job = reproduce(shell, 3, ONE_HOST, "shown.cpp")
    assert job.code == 0, job
    compiler = MPIRUN.replace("mpirun", "mpicxx")
    job = shell.run(compiler, "shown.cpp", f"-I{BUILD}/ucc/include", f"-L{BUILD}/ucc/lib", "-lucc")
    assert job.code == 0, job
    job = run_program(shell, 3, ONE_HOST)
    assert job.code == 1 and "inf, not" in job.out, job
    job = run_program(shell, 3, ONE_HOST | {"UCC_TLS": "self"})
    assert job.code == 2, job


def test_a_refusal_of_a_plain_sum_is_a_failure(shell):
    case = "--case=allreduce/exact/dtype=float32,op=sum,count=1021,ranks=2"
    job = run(shell, 2, case, "--experiment-time=0", env={"UCC_TL_UCP_TUNE": "allreduce:1000-inf:0"})
    assert job.statuses == ["failed"], job


def test_knomial_skips_the_blocks_that_it_would_hand_to_ring(shell):
    job = run(shell, 4, "--case=allgather/uneven", "--algo=knomial", "--dtype=float32", "--ranks=4")
    assert job.code == 0 and "passed" in job.statuses and "side by side" in job.out, job
