"""The default suite against a PMPI layer that gives subtly wrong results."""

import re
import subprocess

import pytest
from harness import BUILD, DTEST, FAULTY_MPI

KINDS = subprocess.check_output([BUILD / "tests/faulty_mpi_kinds"], text=True, timeout=60).split()


def faulty(kind):
    return FAULTY_MPI | {"FAULTY_MPI": kind, "OMPI_MCA_odls_base_sigkill_timeout": 0}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "none"])
def test_the_default_suite_catches(shell, kind):
    job = shell.start(4, DTEST, env=faulty(kind))
    # The first wrong result settles it; the tests below follow whole runs.
    assert job.wait_for("FAILED  allreduce/"), job
    job.process.terminate()
    assert re.search(r"expected|same bits|CHECK\(", job.wait().out), job


def test_the_layer_alone_changes_nothing(shell):
    assert len(KINDS) > 20
    assert shell.mpirun(4, DTEST, env=FAULTY_MPI).code == 0


def test_a_failure_says_where_and_its_rerun_line_gives_the_same_data(shell):
    job = shell.mpirun(4, DTEST, "--level", "smoke", "--seed", 77, env=faulty("one_element_unwritten"))
    assert job.code == 1, job
    assert len(job.out.splitlines()) < 100
    failure = [failure for failure in job.failures if failure["kind"] == "wrong_data"][3]
    assert re.search(r"rank.* in \d+\.\.\d+\n  \[\d+\]  expected \S+.*  got \S+", failure["message"])
    again = shell.run(
        "sh", "-c", failure["rerun"] + " --results results", env=faulty("one_element_unwritten")
    )
    assert (again.code, again.statuses) == (1, ["failed"])
    assert again.failures[0]["message"] == failure["message"]


def test_another_fault_in_a_case_with_a_known_defect_still_fails(shell):
    case = "allreduce/exact/dtype=uint64,op=max,count=2000,ranks=4,mode=blocking-ctypes"
    for kind in ("one_element_unwritten", "writes_after_output"):
        job = shell.mpirun(4, DTEST, "--case", case, env=faulty(kind))
        assert job.statuses == ["failed"] and "known defect" not in job.out, job
