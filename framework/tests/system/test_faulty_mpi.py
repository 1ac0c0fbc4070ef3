"""The allreduce suite against a PMPI layer that gives subtly wrong results."""

import re
import subprocess
import time

import pytest
from harness import BUILD, DTEST, FAULTY_MPI
from planted import faulty

SUITE = ["--suite", "allreduce"]
FIRST_FAILURE = re.compile(r"^(failing|FAILED) +allreduce/", re.M)
KINDS = subprocess.check_output([BUILD / "tests/faulty_mpi_kinds"], text=True, timeout=60).split()


def size(case_id):
    return [int(number) for number in re.findall(r"\b(?:count|ranks)=(\d+)", case_id)]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "none"])
def test_the_default_suite_catches(shell, kind):
    job = shell.start(4, DTEST, *SUITE, env=faulty(kind))
    # The first wrong result settles it; the tests below follow whole runs.
    deadline = time.monotonic() + 120
    while not FIRST_FAILURE.search(job.out) and job.process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.02)
    job.process.terminate()
    assert FIRST_FAILURE.search(job.wait().out), job
    journal = (job.results_folder / "journal.jsonl").read_text()
    assert re.search(r'"kind":"(wrong_data|assertion)","known":""', journal), job


def test_the_layer_alone_changes_nothing(shell):
    assert len(KINDS) > 20
    assert shell.mpirun(4, DTEST, "--level", "smoke", env=FAULTY_MPI).code == 0


def test_a_failure_says_where_and_its_rerun_line_gives_the_same_data(shell):
    job = shell.mpirun(
        4, DTEST, *SUITE, "--level", "smoke", "--seed", 77, env=faulty("one_element_unwritten")
    )
    assert job.code == 1, job
    assert len(job.out.splitlines()) < 100
    failure = [failure for failure in job.failures if failure["kind"] == "wrong_data"][3]
    assert re.search(r"rank.* in \d+\.\.\d+\n  \[\d+\]  expected \S+.*  got \S+", failure["message"])
    again = shell.run(
        "sh", "-c", failure["rerun"] + " --results results", env=faulty("one_element_unwritten")
    )
    assert (again.code, again.statuses) == (1, ["failed"])
    assert again.failures[0]["message"] == failure["message"]


def test_a_run_in_which_everything_fails_is_short_and_reruns_its_smallest_case(shell):
    everything = faulty("garbage", collective="all")
    job = shell.mpirun(2, DTEST, "--level", "smoke", env=everything)
    failed = [case for case in job.results["cases"] if case["status"] == "failed"]
    assert job.code == 1 and len({case["suite"] for case in failed}) >= 12, job

    shown, rerun = re.search(r"^FAILED  (\S+/exact/\S+)\n(?:  .*\n)*?  rerun: (.*)", job.out, re.M).groups()
    test, site = shown.rpartition("/")[0], job.case(shown)["failures"][0]["site"]
    alike = [c["id"] for c in failed if c["id"].startswith(test) and c["failures"][0]["site"] == site]
    assert size(shown) == min(map(size, alike))
    again = shell.run("sh", "-c", rerun + " --results results", env=everything)
    assert again.code == 1 and [case["id"] for case in again.results["cases"]] == [shown], again
    assert len(job.out.splitlines()) <= 100, job


@pytest.mark.parametrize("aim", [{"collective": "allreduc"}, {"rank": 2}, {"rank": "1x"}, {"side": "sender"}])
def test_the_layer_refuses_a_bad_aim(shell, aim):
    job = shell.mpirun(1, DTEST, "--list", env=faulty("unwritten", **aim))
    assert job.code == 70 and "FAULTY_MPI_" in job.err, job


def test_another_fault_in_a_case_with_a_known_defect_still_fails(shell):
    case = "allreduce/exact/dtype=uint64,op=max,count=2000,ranks=4,mode=blocking-ctypes"
    for kind in ("one_element_unwritten", "writes_after_output"):
        job = shell.mpirun(4, DTEST, "--case", case, env=faulty(kind))
        assert job.statuses == ["failed"] and "known defect" not in job.out, job
