"""One test for each report of wrong data from a real library. test_gloo.py has pytorch/pytorch 85234."""

import re
from pathlib import Path

import pytest
from harness import BUILD, DTEST, FAULTY_MPI, HAS_NCCL, MPI_VERSION, MPIRUN
from planted import faulty

needs_open_mpi_414 = pytest.mark.skipif("4.1.4" not in MPI_VERSION, reason="needs Open MPI 4.1.4's defect")
needs_avx = pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs AVX2")
needs_standin = pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")


def axes(case_id):
    return dict(re.findall(r"(\w+)=([^,]+)", case_id))


def values(cases, axis):
    return {axes(case["id"]).get(axis) for case in cases}


def having(job, status):
    return [case for case in job.results["cases"] if case["status"] == status]


def sites(job):
    return {failure["site"] for failure in job.failures}


def planned(shell, *arguments):
    job = shell.run(MPIRUN, "-np", 2, DTEST, "--backend", "mpi", "--list", *arguments)
    assert job.code == 0, job
    return [{"id": line} for line in job.out.splitlines()]


def standin(shell, ranks, *arguments, env=None, **settings):
    variables = {f"STANDIN_{name.upper()}": value for name, value in settings.items()}
    return shell.mpirun(ranks, DTEST, *arguments, backend="nccl", env=variables | (env or {}))


@needs_open_mpi_414
@needs_avx
def test_ompi_8045_saturation_is_a_known_defect_that_only_numerics_meets(shell):
    narrow_sums = ["--dtype", "int16,uint8", "--op", "sum", "--count", "1,8,16,1021"]
    job = shell.mpirun(2, DTEST, "--suite", "allreduce,reduce,reducescatter,numerics", *narrow_sums)
    known = having(job, "known")
    assert job.code == 0 and "issues/8045" in job.out, job
    assert all(case["id"].startswith("numerics/overflow/") for case in known)
    assert {("int16", "8"), ("uint8", "16")} <= {
        (axes(c["id"])["dtype"], axes(c["id"])["count"]) for c in known
    }

    strict = ["--suite", "numerics", *narrow_sums, "--strict"]
    job = shell.mpirun(2, DTEST, *strict)
    assert (job.code, sites(job)) == (1, {"saturation"}), job
    assert shell.mpirun(2, DTEST, *strict, env={"OMPI_MCA_op": "^avx"}).code == 0


@needs_open_mpi_414
def test_ompi_10648_only_the_c_name_of_uint64_compares_as_signed(shell):
    job = shell.mpirun(2, DTEST, "--suite", "allreduce", "--dtype", "uint64", "--count", 1021, "--strict")
    failed = having(job, "failed")
    assert job.code == 1 and not having(job, "not_run"), job
    assert values(failed, "op") == {"min", "max"}
    assert values(failed, "mode") == {"blocking-ctypes", "nonblocking-ctypes"}
    assert all("issues/10648" in failure["known"] and not failure["culprits"] for failure in job.failures)


@needs_standin
def test_nccl_1950_the_unwritten_tail_of_a_one_rank_average_is_a_known_defect(shell):
    averages = ["--case", "allreduce/exact/dtype=float32,op=avg,count=409?,ranks=1*"]
    job = standin(shell, 2, *averages, nccl_version=22809)
    known = having(job, "known")
    assert job.code == 0 and "issues/1950" in job.out, job
    assert "4097" in values(known, "count") and "4096" not in values(known, "count")
    assert {failure["site"] for case in known for failure in case["failures"]} == {"output never written"}
    assert set(standin(shell, 2, *averages, nccl_version=22907).statuses) == {"passed"}


def test_nccl_tests_167_the_finding_gives_the_first_failing_size_and_the_axes_that_pass(shell):
    arguments = ["--case", "allreduce/exact/*", "--dtype", "float32", "--op", "sum,prod,max", "--ranks", 2]
    job = shell.mpirun(2, DTEST, *arguments, env=faulty("sum_192_to_200_kib"))
    assert (job.code, sites(job)) == (1, {"missing contribution"}), job
    first = min(int(count) for count in values(having(job, "failed"), "count"))
    assert 192 << 10 <= 4 * first <= 200 << 10
    assert re.search(rf"all have op sum, count (from )?{first}\b", job.out), job
    assert re.search(rf"rerun: .*count={first}\b", job.out), job


def test_nccl_2001_repeats_give_the_rate_of_a_fault_that_comes_and_goes(shell):
    case = "allreduce/exact/dtype=float32,op=sum,count=262144,ranks=2"
    job = shell.mpirun(2, DTEST, "--case", case, "--repeat", 50, env=faulty("flaky_at_1_mib"))
    rate = re.search(r"failed in (\d+) of 50 repeats \((\d+)%\)", job.out)
    assert job.code == 1 and rate, job
    assert 15 <= int(rate[2]) == 2 * int(rate[1]) <= 45
    # The first repeat's result, given again, is wrong only if the data is fresh.
    job = shell.mpirun(2, DTEST, "--case", case, "--repeat", 2, env=faulty("stale"))
    assert "failed in 1 of 2 repeats" in job.out, job


@needs_standin
def test_nccl_596_a_sweep_of_protocols_says_whose_block_on_which_receiver(shell):
    arguments = ["--suite", "allgather", "--level", "smoke", "--dtype", "float32", "--ranks", 4]
    job = standin(shell, 4, *arguments, "--proto", "ll,ll128,simple", fault="bad_block,rank=2,proto=LL128")
    assert job.code == 1, job
    assert values(having(job, "failed"), "proto") == {"ll128"}
    assert {"ll", "simple"} <= values(having(job, "passed"), "proto")
    for failure in job.failures:
        assert failure["seen_by"] == [2] and "from rank 3" in failure["message"]
    assert re.search(r"all have .*proto ll128", job.out), job


def test_rccl_1556_the_default_counts_show_a_wrong_tail(shell):
    job = shell.mpirun(
        2, DTEST, "--case", "allreduce/exact/dtype=float32,op=sum,*", env=faulty("tail_of_128")
    )
    counts = {int(count) for count in values(having(job, "failed"), "count")}
    assert job.code == 1 and {127, 129, 1021, 50021} <= counts, job
    assert all(4 * count % 128 for count in counts)


def test_rocm_systems_10322_an_average_that_gives_the_sum_is_recognised(shell):
    for suite in ("allreduce", "reduce", "reducescatter"):
        ops = values(planned(shell, "--suite", suite, "--level", "smoke"), "op")
        assert {"sum", "prod", "min", "max", "avg", "premulsum"} <= ops
    arguments = ["--suite", "reducescatter", "--dtype", "float32", "--count", 2048, "--ranks", 4]
    if HAS_NCCL:
        job = standin(shell, 4, *arguments, fault="no_scale")
    else:
        job = shell.mpirun(
            4, DTEST, *arguments, "--op", "avg", env=faulty("unscaled", collective="reducescatter")
        )
    assert (job.code, values(having(job, "failed"), "op")) == (1, {"avg"}), job
    exact = [case for case in having(job, "failed") if "/exact/" in case["id"]]
    assert {failure["site"] for case in exact for failure in case["failures"]} == {"unscaled average"}
    assert not any(failure["culprits"] for failure in job.failures)


def test_vllm_2760_calls_back_to_back_show_a_rare_race(shell):
    job = shell.mpirun(4, DTEST, "--suite", "stress", env=faulty("rare_race"))
    assert job.code == 1 and len(having(job, "failed")) < len(having(job, "passed")), job
    assert all(failure["seen_by"] == [1] for failure in job.failures)


@needs_standin
def test_vllm_2760_a_graph_is_replayed_with_new_data(shell):
    job = standin(shell, 2, "--case", "streams/a graph replays*", "--level", "smoke", fault="stale_graph")
    assert job.code == 1 and set(job.statuses) == {"failed"}, job
    assert {failure["kind"] for failure in job.failures} == {"wrong_data"}


@needs_standin
def test_nccl_434_the_host_whose_bits_differ_is_named(shell):
    arguments = [
        "--suite",
        "allreduce",
        "--dtype",
        "float16",
        "--op",
        "sum",
        "--ranks",
        4,
        "--level",
        "smoke",
    ]
    hosts = FAULTY_MPI | {"FAULTY_MPI_HOSTS": "a,b,odd,c"}
    job = standin(shell, 4, *arguments, fault="ranks_differ,process=2", env=hosts)
    assert (job.code, sites(job)) == (1, {"outputs differ between ranks"}), job
    assert all(each["culprits"] == [2] and "rank 2 (odd" in each["message"] for each in job.failures)


def test_rocm_systems_11661_bits_that_change_with_the_size_are_a_note_and_no_failure(shell):
    # The stretch that is rounded the other way moves with the count.
    fault = faulty("round_differently", extent="range")
    job = shell.mpirun(4, DTEST, "--case", "numerics/*two message sizes*", env=fault)
    assert (job.code, job.statuses) == (0, ["passed"] * 2), job
    assert all("not deterministic across sizes" in "".join(case["notes"]) for case in job.results["cases"])
    assert "not deterministic across sizes" in job.out


def test_ompi_10094_cases_cross_2_to_the_31(shell):
    cases = planned(shell, "--suite", "large")
    sizes = {(axes(case["id"])["dtype"], int(axes(case["id"])["count"])) for case in cases}
    assert any(dtype == "uint8" and count > 2**31 for dtype, count in sizes)
    assert any(dtype == "float32" and count < 2**31 < 4 * count for dtype, count in sizes)


@needs_standin
def test_ompi_10094_a_lack_of_memory_is_a_loud_skip(shell):
    job = standin(shell, 2, "--suite", "large", memory=1 << 30)
    assert job.code == 2 and set(job.statuses) == {"skipped"}, job
    assert re.search(r"NOT ENOUGH MEMORY: rank \d needs [\d.]+ GiB, and has [\d.]+", job.out), job


def test_pytorch_125874_inputs_stay_exact_beyond_256_ranks(shell):
    # That many processes are too many for a test. This property covers bfloat16 at 257 to 4,096 ranks.
    job = shell.run(BUILD / "tests/unit_tests", "--test-case=every tree passes the exact pattern*")
    assert job.code == 0 and re.search(r"test cases: +1 \| +1 passed", job.out), job
