"""`dtest bench` in one launch. No test depends on how fast anything is, only on planted delays."""

import os
import statistics

import pytest
from harness import BACKENDS, BUILD, DTEST, HAS_NCCL, SANITIZE, assert_refused, timed_fault

QUICK = ["--trials", 2, "-n", 2, "-w", 1]
ALLREDUCE = ["--suite", "allreduce"]
FOUR_K = "allreduce/bench/dtype=float32,op=sum,count=1024,ranks=2"


def bench(shell, ranks, *arguments, program=DTEST, **options):
    return shell.mpirun(ranks, program, *arguments, command="bench", **options)


def alone(shell, *arguments):
    return shell.run(DTEST, "bench", "--backend", "mpi", *arguments)


def timings(job):
    assert job.code == 0, job
    return {case["id"]: case["timing"] for case in job.results["cases"]}


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_collective_has_figures_that_follow_from_its_samples(shell, backend):
    job = bench(
        shell,
        3,
        "-b",
        4800,
        "-e",
        4800,
        "--trials",
        6,
        "-n",
        2,
        "--layout",
        "aligned,inplace",
        backend=backend,
    )
    factors = dict.fromkeys(["allgather", "reducescatter", "alltoall", "gather", "scatter"], 2 / 3)
    factors |= dict.fromkeys(["broadcast", "reduce", "sendrecv", "copy", "barrier"], 1) | {"allreduce": 4 / 3}
    found = timings(job)
    assert {name.split("/")[0] for name in found} == set(factors) and len(found) == 20
    for name, timing in found.items():
        (samples,) = timing["launches"]
        assert len(samples) == 6 and min(samples) > 0 and timing["checked"]
        assert timing["median_us"] == pytest.approx(statistics.median(samples))
        assert timing["interval_us"] == [min(samples), max(samples)]
        assert timing["median_us"] <= timing["p99_us"] <= max(samples)
        assert timing["bytes"] == (0 if "barrier" in name else 4800) or "uneven" in name
        assert timing["algbw"] == pytest.approx(timing["bytes"] / timing["median_us"] / 1e3)
        assert timing["busbw"] == pytest.approx(timing["algbw"] * factors[name.split("/")[0]])
    assert (shell.folder / "results/samples.csv").read_text().count("\n") == 1 + 6 * 20
    table = [line for line in job.out.splitlines() if " 4800 " in line]
    assert table == [
        line for line in shell.run(DTEST, "report", "results").out.splitlines() if " 4800 " in line
    ]


@pytest.mark.parametrize(
    ("flags", "calls"),
    [
        ([], 1 + 1 + 4),
        (["-c", 0], 5),
        (["-c", 3, "-w", 0], 7),
        (["-m", 3], 18),
        (["-G", 3], 14),
        (["-z", 3], 6),
    ],
)
def test_the_library_gets_the_calls_that_were_asked_for(shell, flags, calls):
    job = bench(
        shell, 2, *ALLREDUCE, "--count", 1024, *QUICK, *flags, "--no-capture", env=timed_fault("count", 1024)
    )
    assert job.code == 0 and job.err.count("call\n") == calls, job
    assert ("Checking was off" in job.results["notice"]) == (flags == ["-c", 0])


def test_a_trial_takes_as_long_as_its_slowest_rank(shell):
    job = bench(shell, 2, *ALLREDUCE, "--count", 1024, "--trials", 5, "-n", 1, env=timed_fault("late", 1024))
    timing = timings(job)[FOUR_K]
    assert min(timing["launches"][0]) >= 20_000 and timing["slowest_rank_us"] >= 20_000


@pytest.mark.parametrize("flags", [[], ["--layout", "inplace"], ["-z", 3]])
def test_a_last_call_that_does_nothing_fails_and_has_no_figure(shell, flags):
    job = bench(
        shell, 2, *ALLREDUCE, "--count", "1024,2048", *QUICK, *flags, env=timed_fault("lazy", 1024, after=5)
    )
    bad, good = job.results["cases"]
    assert (job.code, bad["status"], good["status"]) == (1, "failed", "passed"), job
    assert bad["failures"][0]["kind"] == "wrong_data" and f"failed: {bad['id']}" in job.out
    assert (
        bad["timing"]["launches"] == [] and "median_us" not in bad["timing"] and bad["timing"]["wrong"] > 1024
    )
    again = shell.run("sh", "-c", bad["failures"][0]["rerun"], env=timed_fault("lazy", 1024, after=5))
    assert again.code == 1 and "0 passed, 1 failed" in again.out, again


@pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")
def test_nccl_runs_blocking_with_groups_graphs_and_registration(shell):
    (shell.folder / "load").write_text(
        "-m 3\n-G 2\n-R 1 --layout aligned,inplace\n-z 1\n-z 2 -u 3 -o premulsum\n"
    )
    job = bench(
        shell,
        2,
        "--suite",
        "allreduce,allgather,sendrecv",
        "--count",
        64,
        "--workloads",
        "load",
        *QUICK,
        backend="nccl",
        env={"STANDIN_LOG": "log"},
    )
    assert [timing["calls"] for timing in timings(job).values()][:6] == [6, 4, 2, 2, 2, 2]
    log = (shell.folder / "log").read_text()
    assert "blocking=1" in log and "blocking=0" not in log
    assert_refused(bench(shell, 2, backend="nccl", env={"NCCL_COMM_BLOCKING": 0}), "NCCL_COMM_BLOCKING")


@pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")
def test_a_trial_on_a_gpu_has_ten_calls_however_large_they_are(shell):
    flags = ["--suite", "allreduce,copy", "--count", "4M", "--trials", 1, "-w", 0, "-c", 0]
    job = bench(shell, 1, *flags, backend="nccl", env={"STANDIN_KERNEL_ELEMENTS": 1024})
    assert [timing["calls"] for timing in timings(job).values()] == [10, 10, 10]
    assert [timing["calls"] for timing in timings(bench(shell, 1, *flags)).values()] == [1, 4, 4]


@pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")
@pytest.mark.parametrize(("flags", "call"), [([], 10), (["-m", 2], 16), (["-G", 1], 12)])
def test_calls_on_a_gpu_shift_their_buffers_and_all_are_verified(shell, flags, call):
    """A timed call's output is damaged. Into the same buffers, the next call would write it right again."""
    flags = [*ALLREDUCE, "--count", 1024, "--trials", 2, "-n", 3, "-w", 0, *flags]
    job = bench(shell, 2, *flags, backend="nccl", env={"STANDIN_FAULT": f"flip_bit,rank=1,call={call}"})
    assert job.code == 1 and job.failures[0]["kind"] == "wrong_data", job
    assert job.results["cases"][0]["timing"]["wrong"] == 1


@pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")
def test_the_shifted_buffers_count_towards_the_memory_needed(shell):
    flags = [*ALLREDUCE, "--count", "256K", "-w", 0, "-c", 0, "--trials", 1]
    env = {"STANDIN_MEMORY": 32 << 20, "STANDIN_KERNEL_ELEMENTS": 1024}
    assert bench(shell, 1, *flags, "-n", 8, backend="nccl", env=env).code == 0
    assert_refused(bench(shell, 1, *flags, "-n", 20, backend="nccl", env=env), "GiB of memory")


@pytest.mark.parametrize(("kind", "counts"), [("strong", [240, 300, 600, 1200]), ("weak", [1200] * 4)])
def test_scaling_gives_the_efficiency_against_two_ranks(shell, kind, counts):
    job = bench(shell, 5, *ALLREDUCE, "-b", 4800, "-e", 4800, "--scaling", kind, *QUICK)
    found = timings(job)
    assert list(found) == [
        f"allreduce/bench/dtype=float32,op=sum,count={count},ranks={ranks},problem=4800"
        for count, ranks in zip(counts, (5, 4, 2, 1), strict=True)
    ]
    _, four, two, one = found.values()
    speedup = two["median_us"] / four["median_us"]
    assert four["efficiency"] == pytest.approx(speedup / 2 if kind == "strong" else speedup)
    assert two["efficiency"] == 1 and "efficiency" not in one and "2 ranks 100%" in job.out


def test_cases_beyond_the_suites_are_listed(shell):
    job = bench(shell, 1, *ALLREDUCE, "--count", "1K,17M", *QUICK)
    assert [timing["covered"] for timing in timings(job).values()] == [True, False]
    assert "1 case timed that no correctness suite" in job.out and "from count 17825792" in job.out


@pytest.mark.skipif(bool(SANITIZE), reason="the examples are not built")
def test_a_collective_of_ones_own_is_timed_beside_the_librarys(shell):
    ring = BUILD / "fixtures/examples/ring_all_reduce"
    found = timings(
        bench(shell, 3, "--suite", "allreduce,ring_all_reduce", "--count", 1021, *QUICK, program=ring)
    )
    assert [(name.split("/")[0], timing["covered"]) for name, timing in found.items()] == [
        ("allreduce", False),
        ("ring_all_reduce", True),
    ]


def test_workloads_come_from_a_file_as_windows_saves_it(shell):
    text = "# ours\n[Small]\n--suite allreduce -b 8 -e 16 -f 2\n\n"
    text += "[large]\n--suite broadcast -b 1M -e 1M  # one\n"
    (shell.folder / "load").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    ids = alone(shell, "--workloads", "load", "-d", "half", "--list").out.split()
    assert ids == [
        "allreduce/bench/dtype=float16,op=sum,count=4,ranks=1",
        "allreduce/bench/dtype=float16,op=sum,count=8,ranks=1",
        "broadcast/bench/dtype=float16,count=524288,root=0,ranks=1",
    ]
    assert (
        alone(shell, "--workloads", "load", "-d", "half", "--group", "small", "--list").out.split() == ids[:2]
    )
    assert_refused(alone(shell, "--workloads", "load", "--group", "smal"), "smal", "Small")
    (shell.folder / "load").write_text("--suite allreduce -b 8 -e 16 -i 4")
    assert len(alone(shell, "--workloads", "load", "-f", 8, "--list").out.split()) == 3
    for line, word in [
        ("-b x", "line 1: -b"),
        ("--seed 2", "whole run"),
        ("--suite alreduce", "allreduce"),
        (
            "--suite allreduce,alltoall --layout inplace",
            "line 1: these options leave nothing to time in alltoall",
        ),
        ("--suite allreduce\n--suite copy -m 2", "line 2: these options"),
        ("-b 1 -e 60000 -i 1\n" * 2, "line 2: the lines have more than 100000 sizes"),
    ]:
        (shell.folder / "load").write_text(line)
        assert_refused(alone(shell, "--workloads", "load"), word)


@pytest.mark.parametrize(
    ("flags", "counts"),
    [
        ("-b 0 -e 4 -f 2", [0, 1, 2, 4]),
        ("-b 4 -e 14 -f 1.5", [4, 6, 9, 13, 14]),
        ("-b1K -e 2k -i 512", [1024, 1536, 2048]),
        ("-b 1.5G", [3 << 29]),
        ("-e 4", [4]),
        ("-e 4 --datatype half --dtype=int8", [4]),
        ("-e 1M -e 32", [8, 32]),
        ("-b 128M -e 1G", [1 << 27, 1 << 29, 1 << 30]),
    ],
)
def test_sizes(shell, flags, counts):
    job = alone(shell, *ALLREDUCE, "-d", "int8", *flags.split(), "--list")
    assert job.out.split() == [
        f"allreduce/bench/dtype=int8,op=sum,count={count},ranks=1" for count in counts
    ], job


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ("-b 1M -e 1K", "below the least size"),
        ("-f 1.5x", "-f: '1.5x'"),
        ("-f 0.5", "below 1"),
        ("-i 0", "-i: 0"),
        ("-b 1 -e 1G -i 1", "larger steps"),
        ("-b 100T", "GiB of memory"),
        ("-n 0", "-n: 0"),
        ("-d flaot", "flaot"),
        ("-r 1", "no rank 1"),
        ("-G 2 -z 1", "graph"),
        ("--repeat 2", "for test runs"),
        ("--expected-failures x", "for test runs"),
        ("-G 5 --case allreduce/bench/dtype=int8,op=sum,count=1", "-G has no effect"),
        ("--alpha 5%", "--baseline"),
        ("--baseline nowhere", "nowhere"),
        ("--case allreduce/bench/dtype=int8,op=sum,count=1,sync=9", "sync=9"),
    ],
)
def test_bad_input(shell, flags, word):
    assert_refused(alone(shell, *flags.split()), word)


def test_a_stopped_g_is_cut_short_whatever_the_launcher_returns(shell):
    launcher = shell.folder / "mpirun"
    launcher.write_text("#!/bin/sh\ntrap 'exit 0' TERM\necho started\nwhile :; do sleep 0.1; done\n")
    launcher.chmod(0o755)
    job = shell.spawn(DTEST, "bench", "-g", 2, env={"PATH": f"{shell.folder}:{os.environ['PATH']}"})
    assert job.wait_for("started"), job
    job.process.terminate()
    assert job.wait().code == 3, job
