"""What real data and real jobs have: each kind of fault is caught in every collective that it can touch."""

import itertools
import re
import shutil

import pytest
from harness import DTEST, HAS_NCCL
from planted import faulty

SUITES = [
    "allreduce",
    "broadcast",
    "reduce",
    "allgather",
    "reducescatter",
    "alltoall",
    "gather",
    "scatter",
    "sendrecv",
]
EVERY_COLLECTIVE = {(suite, False) for suite in SUITES} | {("alltoall", True)}


def caught(shell, ranks, kind, *arguments, **aim):
    job = shell.mpirun(ranks, DTEST, *arguments, "--experiment-time", 0, env=faulty(kind, **aim))
    assert job.code == 1 and {failure["kind"] for failure in job.failures} == {"wrong_data"}, job
    return job


def failed(job):
    return [case for case in job.results["cases"] if case["status"] == "failed"]


def collectives(job):
    return {(case["suite"], case["test"].startswith("uneven")) for case in failed(job)}


@pytest.mark.parametrize("kind", ["page_of_zeros", "line_of_ones", "line_of_minus_zeros", "flag_37"])
def test_values_that_mean_something_to_a_transport(shell, kind):
    job = caught(shell, 2, kind, "--case", "*sentinel values/dtype=*32,count=4099*")
    assert collectives(job) == EVERY_COLLECTIVE


@pytest.mark.parametrize(
    "kind,test",
    [
        ("without_rank_0", "without rank 0"),
        ("reversed", "in another order"),
        ("pair_1_and_3", "one rank from each host"),
        ("ranks_2_to_4", "each host by itself"),
        ("ranks_0_and_2_to_4", "a root alone on its host"),
    ],
)
def test_groups(shell, kind, test):
    assert test in {
        case["test"] for case in failed(caught(shell, 5, kind, "--suite", "subgroups", hosts="a,a,b,b,b"))
    }


@pytest.mark.parametrize("ranks", [5, 9, 16])
def test_every_pair_meets_in_a_small_group(shell, ranks):
    """What one rank sends is spoilt, so the failures show whom it has met."""
    for rank in [0, ranks - 2]:
        env = faulty("flip", collective="allreduce", side="sender", rank=rank)
        job = shell.mpirun(
            ranks, DTEST, "--case", "every pair meets in a small group", "--experiment-time", 0, env=env
        )
        groups = [failure["seen_by"] for failure in job.failures]
        assert max(map(len, groups)) <= 4
        assert set(itertools.chain(*groups)) == set(range(ranks)), (rank, groups)


@pytest.mark.parametrize("ranks", [4, 7, 8])
@pytest.mark.parametrize("kind", ["silent_rank", "unsorted_offsets"])
def test_rccl_1349_and_other_uneven_shapes(shell, kind, ranks):
    caught(shell, ranks, kind, "--case", f"alltoall/uneven/exact/dtype=float32,count=102?,ranks={ranks}*")


def test_nccl_560_a_half_and_a_float_in_one_group(shell):
    caught(shell, 2, "float_after_half", "--case", "allreduce/several types in a group")


def test_ofi_nccl_664_a_long_queue(shell):
    job = caught(shell, 2, "long_queue", "--case", "a long queue to one peer")
    assert set(job.statuses) == {"failed"}


def test_narrow_after_wide(shell):
    assert (
        collectives(caught(shell, 2, "narrow_after_wide", "--case", "*small after large*"))
        == EVERY_COLLECTIVE
    )


def test_more_calls_than_16_bits_count(shell):
    job = caught(shell, 2, "counter_of_16_bits", "--case", "*many calls")
    assert collectives(job) == EVERY_COLLECTIVE


@pytest.mark.parametrize(
    "kind,site",
    [
        ("read_after", "read after the (input|output)"),
        ("read_before", "read before the (input|output)"),
        ("far_write", "write after the (input|output)"),
        ("restored_input", "changed input"),
    ],
)
def test_page_protection(shell, kind, site):
    job = caught(shell, 2, kind, "--case", "*watched memory", "--count", 13, "--dtype", "uint8")
    # MPI's broadcast has one buffer, which it may write, so it never gets the input.
    unseen = {("broadcast", False)} if kind == "restored_input" else set()
    assert collectives(job) == EVERY_COLLECTIVE - unseen
    assert all(re.fullmatch(site, failure["site"]) for failure in job.failures), job


def test_a_crash_points_to_an_earlier_write_outside_a_buffer(shell):
    job = shell.mpirun(
        2, DTEST, "--case", "allreduce/exact/*", "--count", 5, env=faulty("spill_and_later_crash")
    )
    (crash,) = [failure for failure in job.failures if failure["kind"] == "crash"]
    assert f"a write outside a buffer, in {failed(job)[0]['id']}" in crash["message"], job
    assert (crash["culprits"], crash["suspects"]) == ([], [1])


@pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")
def test_nccl_2385_a_hang_in_start_up_points_to_locate_which_convicts_its_rank(shell):
    env = {"STANDIN_FAULT": "hang_init,process=2"}
    job = shell.mpirun(4, DTEST, "--suite", "barrier", "--timeout", 2, backend="nccl", env=env)
    assert job.results["blame"] == [] and " locate` narrows" in job.out, job
    shutil.rmtree(job.results_folder)
    job = shell.launch(4, DTEST, "--timeout", 2, command="locate", backend="nccl", env=env)
    assert (job.code, job.results["culprits"]) == (
        1,
        [2],
    ) and "hangs at the start of a communicator" in job.out, job
