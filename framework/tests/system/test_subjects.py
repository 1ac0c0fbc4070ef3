"""DTEST_CONFORMANCE on collectives as users write them: with a domain, a state, a status and a stream."""

import json
import re
import shlex

import pytest
from harness import BACKENDS, BUILD, HAS_NCCL

SUBJECTS = BUILD / "tests/subjects"
needs_standin = pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")


def run(shell, suite, *arguments, ranks=3, **options):
    return shell.mpirun(ranks, SUBJECTS, "--suite", suite, "--experiment-time", 0, *arguments, **options)


def failed_tests(job):
    return {case["id"].split("/")[2] for case in job.results["cases"] if case["status"] == "failed"}


def counts_in(job, status):
    ids = [case["id"] for case in job.results["cases"] if case["status"] == status]
    return {int(count) for each in ids for count in re.findall(r"count=(\d+)", each)}


@pytest.mark.parametrize("suite", ["empty", "large_only"])
def test_an_empty_body_fails_at_the_smallest_level_too(shell, suite):
    job = run(shell, suite, "--level", "smoke", "--dtype", "float32", "--ranks", 2, ranks=2)
    assert job.code == 1 and "the output was never written" in job.out, job
    exact = [case for case in job.results["cases"] if "/exact/" in case["id"] and "count=0" not in case["id"]]
    assert {case["status"] for case in exact} == {"failed"} and "skipped" not in job.statuses, job


def test_a_conformance_that_checked_no_element_fails(shell):
    job = run(shell, "takes_nothing", "--level", "smoke", ranks=2)
    assert job.code == 1 and "takes_nothing/subject checked no element" in job.out, job


@pytest.mark.parametrize("level", ["smoke", "standard", "full"])
def test_the_plan_stays_inside_the_domain_and_has_its_edges(shell, level):
    job = run(shell, "narrow", "--level", level)
    unforced = {case["status"] for case in job.results["cases"] if "algo=" not in case["id"]}
    assert job.code == 0 and unforced == {"passed"}, job
    (checked,) = job.results["conformances"].values()
    assert (checked["dtypes"], checked["ops"], checked["group_sizes"]) == (["float16", "int32"], ["max"], [2])
    assert {144 // 4, 144 // 2, 4992 // 4, 4992 // 2} <= counts_in(job, "passed"), job
    assert f"checked narrow/subject: {checked['cases']} cases on groups of 2; " in job.out, job


def test_the_edge_of_a_subject_that_has_only_supports_is_found(shell):
    job = run(shell, "limit", "--level", "smoke")
    assert job.code == 1 and counts_in(job, "failed") == {69_996} and "skipped" not in job.statuses, job


def test_one_object_serves_a_communicators_cases_of_several_collectives(shell):
    job = run(shell, "several", "--mode", "blocking", "--ranks", 3)
    tests = {case["id"].split("/")[2] for case in job.results["cases"]}
    assert job.code == 0 and tests == {"all_reduce", "all_gather", "sequence"}, job
    assert len(job.statuses) > 100 and job.out.count("made for 3 ranks") == 2, "the sequence has its own"


def test_a_sequence_makes_a_thousand_calls(shell):
    job = shell.mpirun(2, SUBJECTS, "--case", "worn_out/subject/sequence/ranks=2", "--experiment-time", 0)
    assert job.code == 1 and "Call 1000 of the sequence was the first to go wrong" in job.out, job
    assert "it did not go wrong when a new object got the same calls" in job.out, job


def test_a_failing_sequence_is_shrunk(shell):
    job = shell.mpirun(2, SUBJECTS, "--case", "after_large/subject/sequence/ranks=2")
    shrunk = job.out.partition("goes wrong in the last of these 2:")[2]
    large, small = map(int, re.findall(r"all_reduce\(float32, sum, (\d+)\)", shrunk)[:2])
    assert job.code == 1 and large >= 1000 and small <= 8, job


def test_a_returned_status_counts(shell):
    job = run(shell, "returns_0,returns_true,returns_false,returns_code", "--level", "smoke", ranks=2)
    outcomes = {(case["id"].split("/")[0], case["status"]) for case in job.results["cases"]}
    assert {suite for suite, status in outcomes if status == "passed"} == {"returns_0", "returns_true"}, job
    assert "all_reduce returned false" in job.out and "all_reduce returned 22, and not 0" in job.out, job


def test_a_status_that_cannot_be_read_is_no_pass(shell):
    job = run(shell, "returns_unknown", "--level", "smoke", ranks=2)
    assert job.code == 1 and "cannot tell success from failure" in job.out, job


def test_one_rank_does_not_stand_for_a_group_that_does_not_fit(shell):
    job = run(shell, "one_or_eight", "--level", "smoke", ranks=2)
    assert job.code != 0 and "passed" not in job.statuses, job


def test_a_member_that_is_left_out_is_named(shell):
    job = shell.mpirun(2, SUBJECTS, "--case", "misfits/subject/sequence*")
    assert re.findall(r"The member (\w+) is NOT tested", job.out) == ["all_gather", "reduce_scatter"], job


@pytest.mark.parametrize("suite", ["two_paths", "hasty_when_large", "hasty_in_place"])
def test_streams_and_graphs_reach_large_and_in_place_calls(shell, suite):
    cases = ["--case", f"{suite}/subject/stream/*", "--case", f"{suite}/subject/graphs/*"]
    job = shell.mpirun(2, SUBJECTS, *cases, "--experiment-time", 0)
    assert job.statuses == ["passed" if suite == "two_paths" else "failed"] * 2, job


def test_special_values_do_not_depend_on_the_librarys_promises(shell):
    job = run(shell, "careless_max")
    assert job.code == 1 and failed_tests(job) == {"special"}, job


@pytest.mark.parametrize("backend", BACKENDS)
def test_ranks_share_memory_and_exchange_values(shell, backend):
    job = run(shell, "peers", backend=backend)
    assert (job.code, job.statuses) == (0, ["passed"] * 2), job


@needs_standin
def test_a_subject_in_the_callers_stream_passes(shell):
    job = run(shell, "async", "--level", "smoke", backend="nccl")
    tests = {case["id"].split("/")[2] for case in job.results["cases"] if case["status"] == "passed"}
    assert job.code == 0 and {"stream", "graphs", "two streams", "sequence"} <= tests, job
    assert not any("nonblocking" in case["id"] for case in job.results["cases"]), job


@needs_standin
@pytest.mark.parametrize("suite", ["no_wait_before", "no_wait_after"])
def test_a_subject_that_leaves_the_streams_order_fails(shell, suite):
    case = f"{suite}/subject/stream/ranks=2"
    job = shell.mpirun(2, SUBJECTS, "--case", case, "--experiment-time", 0, backend="nccl")
    assert job.code == 1 and {failure["kind"] for failure in job.failures} == {"wrong_data"}, job


@needs_standin
def test_a_capture_takes_the_users_own_work(shell):
    job = run(shell, "capture", ranks=2, backend="nccl")
    assert job.statuses == ["passed", "passed", "failed", "failed"], job
    assert "the output was never written" in job.out and "graph is empty" in job.out, job


NEAR_FITS = {
    "void all_gather(dtest::View, dtest::View);": "all_gather must take a dtest::World&",
    "void reduce(dtest::World&, dtest::View, dtest::View, dtest::Op);": "reduce must take a dtest::World&",
    "bool supports(dtest::Dtype);": "supports must be a public bool",
    "dtest::Domain domain();": "write static dtest::Domain domain()",
    "static constexpr bool stream_ordered = true;": "write using stream_ordered = void;",
    "private: using stream_ordered = void;": "among the public members",
}


def test_a_member_that_nearly_fits_does_not_compile(shell):
    lines = ["#include <dtest/conformance.hpp>"]
    for number, member in enumerate(NEAR_FITS):
        fits = "void all_reduce(dtest::World&, dtest::View, dtest::View, dtest::Op);"
        lines += [f"struct S{number} {{ {fits} {member} }};", f'DTEST_CONFORMANCE("s", S{number});']
    (shell.folder / "near.cpp").write_text("\n".join(lines))
    units = json.loads((BUILD / "compile_commands.json").read_text())
    words = shlex.split(next(unit["command"] for unit in units if "/subjects.dir/" in unit["command"]))
    job = shell.run(*words[: words.index("-o")], "-fsyntax-only", "near.cpp")
    errors = [line for line in job.err.splitlines() if "error: " in line]
    assert len(errors) == len(NEAR_FITS), job
    assert all(wanted in "".join(errors) for wanted in NEAR_FITS.values()), errors
