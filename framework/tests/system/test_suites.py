"""The built-in suites on the sound MPI library."""

import itertools
import re
from collections import defaultdict

import pytest
from harness import DTEST, MPI_VERSION, MPIRUN, assert_refused

DEFAULTS = {"layout": "aligned", "mode": "blocking"}


def point(case_id):
    pattern, axes = case_id.split("/")[-2:]
    return DEFAULTS | {"pattern": pattern} | dict(pair.split("=") for pair in axes.split(","))


def listed(shell, ranks, *arguments, suite="allreduce"):
    job = shell.run(MPIRUN, "-np", ranks, DTEST, "--backend", "mpi", "--suite", suite, "--list", *arguments)
    assert job.code == 0, job
    return job.out.splitlines()


def run_measured(shell, ranks, *arguments):
    """A job that passed, and the peak KiB of its largest process."""
    measure = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]);"
        "print('KiB', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr);"
        "sys.exit(code)"
    )
    command = [MPIRUN, "-np", ranks, DTEST, *arguments, "--backend=mpi", "--results=results"]
    job = shell.spawn("python3", "-c", measure, *command).wait(1200)
    assert job.code == 0, job
    return job, int(job.err.split("KiB")[1])


SUITES = {"allreduce", "broadcast", "reduce", "allgather", "reducescatter", "alltoall", "gather", "scatter"}
SUITES |= {
    "sendrecv",
    "barrier",
    "group",
    "comm",
    "streams",
    "numerics",
    "stress",
    "platform",
    "monitor",
    "subgroups",
    "onesided",
    "scan",
}


@pytest.mark.parametrize(
    "arguments,suites,mebibytes", [(["--suite=allreduce"], {"allreduce"}, 256), ([], SUITES, 512)]
)
def test_the_main_job_passes_within_its_memory(shell, arguments, suites, mebibytes):
    job, kibibytes = run_measured(shell, 8, *arguments)
    assert job.results["summary"]["passed"] >= 5000
    assert {case["suite"] for case in job.results["cases"] if case["status"] == "passed"} == suites
    assert job.out.splitlines()[-1].startswith("PASSED")
    assert len([line for line in job.out.splitlines() if not line.startswith("  ...")]) < 20
    assert 8 << 10 < kibibytes <= mebibytes << 10


def test_aborted_communicators_do_not_pile_up(shell):
    def kibibytes(repeats):
        case = ["--case", "comm/abort and create again/mode=nonblocking", "--repeat", repeats]
        return run_measured(shell, 2, *case)[1]

    # Each repeat would leave 7 KiB.
    assert kibibytes(2500) < kibibytes(100) + 5000


@pytest.mark.parametrize("ranks,level", [(1, "standard"), (2, "standard"), (5, "smoke"), (13, "smoke")])
def test_the_sound_library_never_fails(shell, ranks, level):
    job = shell.mpirun(ranks, DTEST, "--level", level, "--seed", ranks, seconds=600)
    assert job.code == 0, job
    skipped = {case["reason"] for case in job.results["cases"] if case["status"] == "skipped"}
    spared = "needs at least|more than one host|lacks this feature of NCCL"
    # Open MPI 4 has no window for a single rank.
    null = {case["id"] for case in job.results["cases"] if "null handle" in case.get("reason", "")}
    assert all(ranks == 1 or re.search(r"ranks=1\b", each) for each in null)
    assert {each for each in skipped if not re.search(f"{spared}|null handle", each)} == {
        "MPI does not register buffers for collectives"
    }


@pytest.mark.parametrize(
    "suite,axis",
    [
        ("broadcast", "root"),
        ("reduce", "root"),
        ("gather", "root"),
        ("scatter", "root"),
        ("sendrecv", "shift"),
    ],
)
def test_standard_has_every_root_of_every_group(shell, suite, axis):
    points = [point(line) for line in listed(shell, 8, suite=suite) if "/exact/" in line]
    assert {(int(each["ranks"]), int(each[axis])) for each in points} == {
        (n, root) for n in (1, 2, 3, 7, 8) for root in range(n)
    }
    assert len({each["dtype"] for each in points}) == 14 and len({each["count"] for each in points}) > 50


def test_standard_covers_every_pair_and_is_dense_for_the_common_sums(shell):
    points = [point(line) for line in listed(shell, 8) if ",op=" in line]
    points = [each for each in points if int(each["count"]) <= 2**20 + 1]  # Above is only the ladder.
    values = defaultdict(set)
    for each in points:
        for axis, value in each.items():
            values[axis].add(value)
    assert len(values["dtype"]) == 14 and len(values["op"]) == 6
    assert values["ranks"] == {"1", "2", "3", "7", "8"}
    assert {str(2**k + d) for k in range(21) for d in (-1, 0, 1)} | {"6", "1021", "50021"} <= values["count"]
    for a, b in itertools.combinations(values, 2):
        assert {(each[a], each[b]) for each in points} == set(itertools.product(values[a], values[b])), (a, b)
    sums = {(each["dtype"], each["count"], each["ranks"]) for each in points if each["op"] == "sum"}
    assert set(itertools.product(["float32", "bfloat16"], values["count"], values["ranks"])) <= sums


def test_a_suites_name_does_not_select_an_opt_in_test_of_that_name(shell):
    listed = shell.run(DTEST, "--backend=mpi", "--list", "--level=smoke", "--case=allreduce").out.splitlines()
    assert {line.split("/")[0] for line in listed} == {"allreduce"}
    assert_refused(shell.run(DTEST, "--backend=mpi", "--list", "--case=barrier"), "--suite barrier?")
    assert len(shell.run(DTEST, "--backend=mpi", "--list", "--case=large/allreduce").out.split()) > 0


def test_too_many_cases_in_all_are_refused_before_any_is_built(shell):
    axes = ["--count", ",".join(map(str, range(8000))), "--op", "sum,prod,min,max,avg"]
    axes += ["--dtype", "int8,int32,int64,float32,float64", "--layout", "aligned,inplace,send+1,recv+1"]
    assert_refused(shell.run(DTEST, "--backend=mpi", "--list", *axes), "the plan would have more than")


def test_the_levels_nest(shell):
    smoke, standard, full = (
        set(listed(shell, 4, "--level", level)) for level in ("smoke", "standard", "full")
    )
    assert len(smoke) * 5 < len(standard) and len(standard) * 10 < len(full)
    assert standard <= full


@pytest.mark.skipif("4.1.4" not in MPI_VERSION, reason="needs the version that is known to have the defect")
def test_a_known_defect_fails_only_under_strict(shell):
    case = "allreduce/exact/dtype=uint64,op=max,count=100,ranks={},mode=blocking-ctypes"
    cases = ["--case", case.format(2), "--case", case.format(1)]
    job = shell.mpirun(2, DTEST, *cases)
    assert (job.code, job.statuses) == (0, ["known", "passed"])
    assert "issues/10648" in job.out
    job = shell.mpirun(2, DTEST, *cases, "--strict")
    assert (job.code, job.statuses) == (1, ["failed", "passed"])
