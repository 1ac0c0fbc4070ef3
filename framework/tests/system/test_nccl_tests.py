"""The program under nccl-tests' names, read as the scripts that people have read it."""

import re

import pytest
from harness import BUILD, DTEST, HAS_GPU, HAS_NCCL, MPIRUN, STANDIN, assert_refused, timed_fault

HEADER = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
SIZES = ["-b", "4K", "-e", "8K", "-f", 2, "-n", 2]
ALL_REDUCE = BUILD / "all_reduce_perf"


def perf(shell, *arguments, name="all_reduce", ranks=2, env=None):
    return shell.run(MPIRUN, "-np", ranks, BUILD / f"{name}_perf", "--backend", "mpi", *arguments, env=env)


def rows(job):
    lines = job.out.splitlines()
    assert [line.split() for line in lines].count(HEADER.split()) == 1 and job.out.count(
        "out-of-place"
    ) == 1, job
    table = [line for line in lines if not line.startswith("#")]
    for row in table:
        assert re.fullmatch(r" +\d+ +\d+ +\w+ +\w+ +-?\d+(( +(\d+\.\d+|N/A)){3} +(\d+|N/A)){2}", row), row
    return [row.split() for row in table]


def footers(job):
    """What follows the two colons."""
    before, bounds, average = re.search(
        r"(.*)^# Out of bounds values : (.*?)\n# Avg bus bandwidth    : (.*?)$", job.out, re.S | re.M
    ).groups()
    assert "bandwidth" not in before and "FAILED" not in before
    return bounds, average


@pytest.mark.parametrize(
    ("name", "start", "factor"),
    [
        ("all_reduce", "4096 1024 float sum -1", 4 / 3),
        ("all_gather", "4080 340 float none -1", 2 / 3),
        ("reduce_scatter", "4080 340 float sum -1", 2 / 3),
        ("broadcast", "4096 1024 float none 0", 1),
        ("reduce", "4096 1024 float sum 0", 1),
        ("alltoall", "4080 340 float none -1", 2 / 3),
        ("gather", "4080 340 float none 0", 2 / 3),
        ("scatter", "4080 340 float none 0", 2 / 3),
        ("sendrecv", "4096 1024 float sum -1", 1),
    ],
)
def test_each_program_prints_the_table_and_the_footers(shell, name, start, factor):
    job = perf(shell, *SIZES, "-o", "sum", "-r", 0, "--results", "results", name=name, ranks=3)
    table = rows(job)
    assert job.code == 0 and len(table) == 2 and table[0][:5] == start.split(), job
    assert table[0][8] == "0" and table[0][12] == ("N/A" if name in ("alltoall", "sendrecv") else "0")
    timings = [case["timing"] for case in job.results["cases"]]
    assert float(table[0][5]) == pytest.approx(timings[0]["median_us"], abs=0.051)
    assert float(table[1][9]) == pytest.approx(timings[-1]["median_us"], abs=0.051)
    bounds, average = footers(job)
    busbw = [timing["bytes"] / timing["median_us"] / 1e3 * factor for timing in timings]
    assert bounds == "0 OK" and re.fullmatch(r"\d+\.\d+", average)
    assert float(average) == pytest.approx(sum(busbw) / len(busbw), rel=1e-4)
    pids = re.findall(r"^#  Rank +\d Group  0 Pid +([1-9]\d*) on +\S+ device  0 \[", job.out, re.M)
    assert len(set(pids)) == 3 and "Test failure" not in job.out


def test_the_defaults_are_those_of_nccl_tests(shell):
    job = shell.run(
        ALL_REDUCE, "--results", "results", env={"DTEST_BACKEND": "mpi", "NCCL_TESTS_SPLIT_MASK": "0x0"}
    )
    assert [row[:4] for row in rows(job)] == [["33554432", "8388608", "float", "sum"]]
    assert job.results["settings"] == {
        "calls": "20",
        "checks": "1",
        "time of": "the mean of the ranks",
        "trials": "1",
        "warm-up": "1",
    }


def test_all_means_all(shell):
    table = rows(
        perf(shell, "-e", 64, "-n", 1, "-r", "all", "-o", "all", "-d", "half", "-N", 2, name="reduce")
    )
    ops = ["sum", "prod", "max", "min", "avg", "mulsum"]
    assert [row[2:5] for row in table] == [["half", op, root] for op in ops for root in "01"] * 2


@pytest.mark.parametrize("flags", ["-m 2 -u 1 -z 1", "-G 2", "-z 2", "-z 3"])
def test_its_log_has_the_cases_of_its_results(shell, flags):
    (shell.folder / "log").write_text(perf(shell, *SIZES, *flags.split(), "--results", "own").out)
    job = shell.run(DTEST, "compare", "log", "own", "--results", "results")
    assert job.code == 0 and job.statuses == ["passed"] * 4, job


def test_wrong_data_shows_wherever_a_parser_looks(shell):
    job = perf(shell, *SIZES, env=timed_fault("lazy", 1024))
    bad, good = rows(job)
    assert job.code == 1 and bad[5:9] == ["N/A", "N/A", "N/A", "2048"] and good[8] == "0", job
    assert (
        re.fullmatch(r"\d+ FAILED", footers(job)[0]) and footers(job)[1] == "0" and "Test failure" in job.out
    )


def test_a_row_that_is_cut_off_is_still_shown(shell):
    job = perf(shell, *SIZES, "--fail-fast", env=timed_fault("lazy", 1024))
    assert job.code == 1 and [row[8::4] for row in rows(job)] == [["2048", "N/A"]], job


def test_a_log_of_a_failed_start_fails_a_comparison(shell):
    (shell.folder / "new").mkdir()
    (shell.folder / "new/1.log").write_text(perf(shell, *SIZES).out)
    (shell.folder / "new/2.log").write_text(perf(shell, "-b", "100T").err)
    assert shell.run(DTEST, "compare", "new/1.log", "new").code == 1


def test_a_hang_has_no_footers(shell):
    job = perf(shell, *SIZES, "-T", 4, env=timed_fault("hang", 2048, after=1))
    assert job.code == 3 and "Test failure" in job.out and "Out of bounds" not in job.out, job
    assert rows(job)[0][0] == "4096"


def test_an_unchecked_run_does_not_say_ok(shell):
    job = perf(shell, *SIZES, "-c", 0)
    assert job.code == 0 and rows(job)[0][8::4] == ["N/A", "N/A"] and "OK" not in footers(job)[0], job


@pytest.mark.parametrize(("floor", "code", "word"), [("0.0000001", 0, "OK"), ("100000", 1, "FAILED")])
def test_the_floor(shell, floor, code, word):
    job = perf(shell, *SIZES, env={"NCCL_TESTS_MIN_BW": floor})
    assert job.code == code and footers(job)[1].split()[1] == word, job


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_it_never_falls_back_to_the_host(shell):
    assert_refused(shell.run(ALL_REDUCE), "nccl cannot run")


@pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")
def test_g_starts_the_ranks(shell):
    job = shell.run(ALL_REDUCE, *SIZES, "-g", 3, "-t", 1, "-x", 1, env=STANDIN | {"STANDIN_LOG": "log"})
    assert job.code == 0 and re.findall(r"device +(\d) \[", job.out) == ["0", "1", "2"], job
    assert "cta_policy=1" in (shell.folder / "log").read_text()
    assert_refused(shell.run(ALL_REDUCE, "-g", 3, env=STANDIN | {"STANDIN_DEVICES": 2}), "no GPU is left")
    assert_refused(perf(shell, "-g", 2), "-g 2")
    assert_refused(shell.run(ALL_REDUCE, "--algo", "ring,tree", env=STANDIN), "several of --algo")


@pytest.mark.parametrize(
    "flag",
    [
        "-t 2",
        "-p 1",
        "-y 1",
        "-C 1",
        "-S 1",
        "-J x",
        "-D 1",
        "-V 8",
        "-M 1",
        "-I 1",
        "-K 1",
        "-R 2",
        "-N 0",
        "-q",
    ],
)
def test_other_flags_are_refused_by_name(shell, flag):
    assert_refused(shell.run(ALL_REDUCE, "--backend", "mpi", *flag.split()), flag)


@pytest.mark.parametrize("name", ["DEVICE", "SPLIT", "SPLIT_MASK", "MIN_BW"])
def test_other_variables_are_refused_by_name(shell, name):
    assert_refused(shell.run(ALL_REDUCE, env={f"NCCL_TESTS_{name}": "0x7"}), f"NCCL_TESTS_{name}")


@pytest.mark.parametrize("name,mask", [("NCCL_TESTS_SPLIT_MASK", "0xb"), ("NCCL_TESTS_SPLIT", "AND 0xB0")])
def test_a_hexadecimal_mask_is_not_taken_for_0(shell, name, mask):
    assert_refused(shell.run(ALL_REDUCE, "--backend", "mpi", *SIZES, env={name: mask}), name)
