"""Blame by experiment, and how a run sums it up. test_relay_faults.py scores it."""

import json

import pytest
from harness import DTEST, HAS_NCCL
from planted import faulty

SUMS = ["--case", "allreduce/exact/*", "--dtype", "int32", "--op", "sum", "--count", "300,1021"]
DROPS = faulty("drop", rank=2, side="sender", hosts="a,a,b,b")


def test_one_experiment_serves_a_finding_and_every_report_has_its_verdict(shell):
    job = shell.mpirun(4, DTEST, *SUMS, env=DROPS)
    (experiment,) = job.results["experiments"]
    assert job.code == 1 and experiment["culprits"] == job.results["culprits"] == [2], job
    assert all(each["culprits"] == [2] and "suspects" not in each for each in job.failures)
    failed = len(job.failures)
    (blame,) = job.results["blame"]
    assert (blame["rank"], blame["host"], blame["convicted"]) == (2, "b", failed)
    line = f"culprit rank 2 (b): {failed} of {failed} failed cases"
    assert line in job.out and "suspect: rank 2" in job.out, job
    assert line in (job.results_folder / "report.html").read_text().split("<script")[0]
    assert "culprit: rank 2" in job.junit.find(".//failure").text

    before = (job.results_folder / "results.json").read_text()
    assert line in shell.run(DTEST, "report", "results").out
    assert json.loads(before) == json.loads((job.results_folder / "results.json").read_text())


def test_two_bad_ranks_at_one_site_each_get_their_own_cases(shell):
    job = shell.mpirun(5, DTEST, *SUMS, env=faulty("two_bad_ranks"))
    assert job.results["culprits"] == [2, 3], job
    assert all(each["culprits"] == each["seen_by"] for each in job.failures), job


def test_without_an_experiment_a_rank_is_only_a_suspect(shell):
    job = shell.mpirun(4, DTEST, *SUMS, "--experiment-time", 0, env=DROPS)
    assert job.results["culprits"] == [] and "experiments" not in job.results, job
    assert all(each["suspects"] == [2] for each in job.failures) and "\nsuspect rank 2 (b): " in job.out


def test_the_time_is_bounded(shell):
    job = shell.mpirun(4, DTEST, *SUMS, "--experiment-time", "0.001", env=DROPS)
    assert (job.code, job.results["culprits"]) == (1, []) and "its time ran out" in job.out, job


def test_a_passing_run_does_none(shell):
    job = shell.mpirun(4, DTEST, *SUMS)
    assert (job.code, job.results["culprits"], job.results["blame"]) == (0, [], []), job
    assert "experiments" not in job.results and "repeating" not in job.out


def test_it_runs_after_fail_fast_too(shell):
    job = shell.mpirun(4, DTEST, *SUMS, "--fail-fast", env=DROPS)
    assert (job.code, len(job.failures), job.results["culprits"]) == (1, 1, [2]), job


def test_a_bad_host_is_summed_up(shell):
    job = shell.mpirun(6, DTEST, *SUMS, env=faulty("flip", rank="4,5", hosts="a,a,b,b,c,c"))
    assert job.results["culprits"] == [4, 5] and "host    c: ranks 4-5 convicted" in job.out, job


def test_a_fault_of_each_root_convicts_none(shell):
    env = faulty("flip", collective="broadcast", role="root", side="sender")
    job = shell.mpirun(4, DTEST, "--case", "broadcast/exact/*", "--count", 300, "--dtype", "int32", env=env)
    assert job.results["culprits"] == job.results["blame"] == [] and "follows no single rank" in job.out, job


@pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")
def test_a_ticket_gets_the_gpus_uuid_and_bus_id_and_idle_ranks_wait(shell):
    env = {"STANDIN_FAULT": "flip_bit,process=1", "STANDIN_DEVICES": 3}
    job = shell.mpirun(4, DTEST, *SUMS, "--surplus-ranks", "idle", backend="nccl", env=env)
    rank = job.results["ranks"][1]
    assert (
        job.code == 1
        and f"culprit rank 1 ({rank['host']}, GPU 1, {rank['uuid']}, {rank['bus_id']})" in job.out
    ), job
    assert [(each["uuid"], each["bus_id"]) for each in job.results["blame"] if each["convicted"]] == [
        (rank["uuid"], rank["bus_id"])
    ]
