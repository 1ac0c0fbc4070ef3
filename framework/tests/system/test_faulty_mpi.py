"""The allreduce suite against a PMPI layer that gives subtly wrong results."""

import json
import re
import subprocess
import time

import pytest
from harness import BUILD, DTEST, FAULTY_MPI
from planted import faulty

SUITE = ["--suite", "allreduce"]
FIRST_FAILURE = re.compile(r"^(failing|FAILED) +allreduce/", re.M)
KINDS = subprocess.check_output([BUILD / "tests/faulty_mpi_kinds"], text=True, timeout=60).split()
# Thousands of cases pass before these show, so only the part of the default suite that meets each is run.
CAUGHT_LATE = {
    "one_rank_one_ulp": "allreduce/random/*",
    "subnormals_flushed": "allreduce/special/*",
    "nan_lost": "allreduce/special/*",
    "infinity_lost": "allreduce/special/*",
    "int_min_lost": "allreduce/special/*",
    "one_rank_tail": "*,ranks=1*",
    "group_of_1": "*,ranks=1*",
    "group_of_2": "*,ranks=2*",
    "group_of_3": "*,ranks=3*",
    "group_of_all_but_1": "*,ranks=3*",
    "group_no_power_of_2": "*,ranks=3*",
}


def size(case_id):
    return [int(number) for number in re.findall(r"\b(?:count|ranks)=(\d+)", case_id)]


def found_wrong_data(job):
    """Whether the journal, which may still grow, has wrong data that no known defect explains."""
    *records, _unfinished = (job.results_folder / "journal.jsonl").read_text().split("\n")
    failed = [json.loads(record) for record in records if '"status":"failed"' in record]
    return any(
        failure["kind"] == "wrong_data" and not failure["known"]
        for case in failed
        for failure in case["failures"]
    )


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "none"])
def test_the_default_suite_catches(shell, kind):
    part = ["--case", CAUGHT_LATE[kind]] if kind in CAUGHT_LATE else []
    job = shell.start(4, DTEST, *SUITE, *part, env=faulty(kind))
    # The first wrong data settles it; the tests below follow whole runs.
    deadline = time.monotonic() + 120
    while job.process.poll() is None and time.monotonic() < deadline:
        if FIRST_FAILURE.search(job.out) and found_wrong_data(job):
            break
        time.sleep(0.02)
    job.process.terminate()
    assert FIRST_FAILURE.search(job.wait().out) and found_wrong_data(job), job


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
