"""ActivityMonitor, --trace and --nccl-profiler. NCCL and CUPTI are the stand-in's."""

import json
import shutil
import subprocess

import pytest
from harness import BACKENDS, BUILD, DTEST, HAS_NCCL, MPIRUN, STANDIN, assert_refused

MONITORS = BUILD / "tests/monitors"
PLUGIN = "libnccl-profiler-dtest.so"
CUPTI = sorted((BUILD / "standin").glob("libcupti.so.*"))
TRACE = ["--trace", "out/trace.json"]
THREE = ["--case", "*trace: *", *TRACE]
ONE_SUM = ["--case", "allreduce/exact/dtype=float32,op=sum,count=4097,ranks=2"]

on_standin = pytest.mark.skipif(not HAS_NCCL, reason="this build has no NCCL")
with_cupti = pytest.mark.skipif(not CUPTI, reason="this build has no CUPTI")


def read_trace(job):
    """The slices, and the summary."""
    trace = json.loads((job.folder / "out/trace.json").read_text())
    slices = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert trace["otherData"]["records"] == sum(event["cat"] != "case" for event in slices)
    assert ("INCOMPLETE" in trace["traceEvents"][-1]["name"]) != trace["otherData"]["complete"]
    return slices, trace["otherData"]


def calls(slices, rank):
    return [event for event in slices if event["cat"] == "communication" and event["pid"] == rank]


def counts(slices, rank):
    return [event["args"]["count"] for event in calls(slices, rank)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_uses_and_misuses(shell, backend):
    cases = ["--case", "*pass: *", "--case", "*fail: *", "--repeat", 2]
    job = shell.mpirun(2, MONITORS, *cases, *TRACE, backend=backend)
    assert job.code == 1 and len(job.results["cases"]) == 11, job
    for case in job.results["cases"]:
        assert case["status"] == ("passed" if "pass: " in case["id"] else "failed"), job
        assert all("planted" in failure["message"] for failure in case.get("failures", [])), job
    slices, summary = read_trace(job)
    assert summary["complete"], summary
    abandoned = [(event["pid"], event["name"]) for event in slices if event["args"].get("abandoned")]
    assert abandoned == [(0, "recv")] * 2
    assert any(event["args"].get("communicator") == 'tensor "parallel"' for event in slices)


@with_cupti
def test_the_suite_and_its_trace_with_the_profiler(shell):
    env = {"NVTX_INJECTION64_PATH": CUPTI[0], "STANDIN_LOG": "log", "NCCL_PROTO": "^LL"}
    job = shell.mpirun(3, DTEST, "--suite", "monitor", "--nccl-profiler", *TRACE, backend="nccl", env=env)
    assert (job.code, job.err) == (0, "") and "NOTE" not in job.out, job
    slices, summary = read_trace(job)
    assert summary["complete"] and {event["pid"] for event in slices} == {0, 1, 2}
    ids = [case["id"] for case in job.results["cases"]]
    assert [event["name"] for event in slices if event["cat"] == "case" and event["pid"] == 0] == ids
    kernels = {
        event["args"]["correlation"]: event
        for event in slices
        if event["cat"] == "kernel" and event["pid"] == 2
    }
    sums = [event for event in calls(slices, 2) if event["args"]["dtype"] == "bfloat16"]
    assert len(sums) == 2
    for call in sums:
        kernel = kernels[call["args"]["correlation"]]
        assert (kernel["ts"], kernel["dur"], kernel["args"]["device"]) == (call["ts"], call["dur"], 2)
        assert kernel["name"].endswith("RING_LL")
        assert (call["args"]["algorithm"], call["args"]["protocol"]) == ("ring", "ll128")
    log = (shell.folder / "log").read_text().splitlines()
    assert {line.removeprefix("push ") for line in log if line.startswith("push ")} == set(ids)
    assert log.count("pop") == sum(event["cat"] == "case" for event in slices)


@with_cupti
def test_the_profiler_sees_choices_and_direct_calls_only_when_asked(shell):
    job = shell.mpirun(2, MONITORS, "--case", "*profiler: *", "--nccl-profiler", backend="nccl")
    assert (job.code, job.statuses) == (0, ["passed"] * 4), job
    job = shell.mpirun(2, MONITORS, "--case", "*profiler: *", backend="nccl", env={"LD_DEBUG": "files"})
    assert job.statuses == ["failed"] * 4 and "libcupti" in job.err and PLUGIN not in job.err, job
    # In a program that did not ask for it, NCCL loads it and nothing happens.
    env = {"NCCL_PROFILER_PLUGIN": BUILD / PLUGIN, "LD_DEBUG": "files"}
    job = shell.mpirun(2, DTEST, *ONE_SUM, *TRACE, backend="nccl", env=env)
    assert job.code == 0 and PLUGIN in job.err, job
    assert "algorithm" not in calls(read_trace(job)[0], 0)[0]["args"]


@on_standin
def test_the_profiler_is_refused_where_it_cannot_work(shell):
    def run(program=DTEST, **env):
        return shell.run(program, "--backend=nccl", "--nccl-profiler", "--suite=monitor", env=STANDIN | env)

    assert_refused(run(STANDIN_NCCL_VERSION=22707), "2.28.3", "2.27.7")
    assert_refused(run(NCCL_PROFILER_PLUGIN="none"), "NCCL_PROFILER_PLUGIN=none")
    (shell.folder / "bin").mkdir()
    assert_refused(run(shutil.copy(DTEST, shell.folder / "bin")), PLUGIN, "LD_LIBRARY_PATH")


@on_standin
@pytest.mark.parametrize(
    "fault,arguments,env,path",
    [
        ("flip_bit", ["--nccl-profiler"], {}, "Ring/LL"),
        ("flip_bit", ["--algo=tree", "--proto=simple"], {}, "Tree/Simple"),
        ("async_error", [], {"NCCL_PROTO": "^LL"}, "Ring/LL128"),
        ("sticky_error", ["--nccl-profiler"], {"NCCL_ALGO": "Tree"}, "Tree/LL"),
    ],
)
def test_a_failure_names_the_algorithm_and_protocol(shell, fault, arguments, env, path):
    case = ["--case=allreduce/exact/*", "--dtype=float32", "--op=sum", "--count=4097", "--ranks=2"]
    env = env | {"STANDIN_FAULT": f"{fault},rank=0"}
    job = shell.mpirun(2, DTEST, *case, "--fail-fast", *arguments, backend="nccl", env=env)
    assert job.failures and all(failure["path"] == path for failure in job.failures), job
    assert ("--nccl-profiler" in job.failures[0]["rerun"]) == ("--nccl-profiler" in arguments)


@with_cupti
@pytest.mark.parametrize(
    "trouble,text", [("busy", "another profiler"), ("missing", "CUPTI cannot be loaded")]
)
def test_without_cupti_it_says_so_and_goes_on(shell, trouble, text):
    env = {"STANDIN_CUPTI": "busy"}
    if trouble == "missing":
        for library in (BUILD / "standin").glob("lib*.so.*"):
            (shell.folder / library.name).symlink_to("/dev/null" if library in CUPTI else library)
        env = {"LD_LIBRARY_PATH": shell.folder}
    job = shell.mpirun(2, DTEST, "--suite", "monitor", "--algo", "tree", *TRACE, backend="nccl", env=env)
    assert job.code == 0 and text in job.out and text in job.err, job
    slices, summary = read_trace(job)
    assert {event["cat"] for event in slices} == {"case", "communication"}
    assert text in summary["missing"][0] and calls(slices, 1)[0]["args"]["algorithm"] == "tree"


@with_cupti
def test_what_cupti_drops_is_counted(shell):
    job = shell.mpirun(1, DTEST, "--suite", "monitor", *TRACE, backend="nccl", env={"STANDIN_CUPTI": "drop"})
    assert set(job.statuses) == {"failed"} and "it dropped 1 record" in job.failures[0]["message"], job
    assert read_trace(job)[1]["dropped"] >= len(job.statuses)


@pytest.mark.parametrize("fault", ["sleep", "kill"])
def test_the_trace_of_a_run_that_is_cut_short_says_what_it_lacks(shell, fault):
    limit = ["--timeout", 8] if fault == "sleep" else []
    job = shell.mpirun(2, MONITORS, *THREE, *limit, env={"FAULT": fault})
    slices, summary = read_trace(job)
    assert job.code != 0 and counts(slices, 0) == counts(slices, 1) == [11], job
    assert len(summary["missing"]) == 1 and "trace: fatal" in summary["missing"][0]
    assert fault == "kill" or "has no records of the case that was cut short" in job.err


def test_launch_goes_on_with_the_trace(shell):
    job = shell.launch(2, MONITORS, *THREE, env={"FAULT": "abort"})
    slices, summary = read_trace(job)
    assert job.code == 1 and counts(slices, 0) == counts(slices, 1) == [11, 33], job
    assert calls(slices, 1)[0]["ts"] < calls(slices, 1)[1]["ts"]
    assert len(summary["missing"]) == 1 and "trace: fatal" in summary["missing"][0]
    assert summary["missing"][0] in job.err


def test_ranks_share_neither_a_folder_nor_a_clock(shell):
    later = ["unshare", "--time", "--monotonic", "100000", "--fork"]
    if subprocess.run([*later, "true"], capture_output=True, timeout=60).returncode != 0:
        pytest.skip("needs a time namespace")
    (shell.folder / "elsewhere").mkdir()
    command = [MONITORS, "--backend=mpi", *THREE]
    job = shell.each(({}, command), ({}, ["env", "-C", "elsewhere", *later, *command]))
    slices, summary = read_trace(job)
    assert job.code == 0 and not list((shell.folder / "elsewhere").iterdir()), job
    error = summary["clock_error_ns"] / 1000
    assert 0 < error < 1e6
    # No rank can leave an all-reduce before the other has entered it.
    for a, b in zip(calls(slices, 0), calls(slices, 1), strict=True):
        assert max(a["ts"], b["ts"]) <= min(a["ts"] + a["dur"], b["ts"] + b["dur"]) + error


def test_a_case_with_too_many_records_has_the_rest_counted(shell):
    job = shell.mpirun(1, MONITORS, "--case", "*flood", *TRACE)
    _, summary = read_trace(job)
    assert (job.code, summary["records"], summary["dropped"]) == (0, 65536, 100), job
    assert "100 records dropped" in job.err


def test_a_trace_is_no_leak(shell):
    job = shell.mpirun(2, DTEST, "--case", "comm/*leak*", "--level", "smoke", *TRACE)
    assert job.code == 0 and calls(read_trace(job)[0], 1), job


def test_a_bad_path_is_refused_and_loses_nothing(shell):
    def run(*arguments):
        return shell.run(DTEST, "--backend=mpi", *arguments)

    (shell.folder / "file").write_text("kept")
    for path, why in [
        (".", "no plain file"),
        ("file/trace", "file/trace"),
        ("r/junit.xml", "something else"),
    ]:
        assert_refused(run("--trace", path, "--results", "r"), "--trace", why)
    assert not (shell.folder / "r").exists()
    assert_refused(run("--trace", "new", "--suite", "nonesuch"), "nonesuch")
    assert (shell.folder / "file").read_text() == "kept" and not (shell.folder / "new").exists()
    assert_refused(shell.run(DTEST, "launch", "-np", 1, "--env-matrix", "A=1,2", *TRACE), "--trace")


@pytest.mark.parametrize("backend", BACKENDS)
def test_bench_leaves_its_timed_loops_out(shell, backend):
    command = [
        DTEST,
        "bench",
        "--backend",
        backend,
        "--suite=allreduce",
        "-b8",
        "-e8",
        "-n200",
        "--nccl-profiler",
    ]
    job = shell.run(MPIRUN, "-np", 2, *command, *TRACE, env=STANDIN)
    slices, summary = read_trace(job)
    assert job.code == 0 and summary["complete"], job
    assert {event["pid"] for event in slices} == {0, 1}
    assert {event["cat"] for event in slices} <= {"case", "communication"} and len(calls(slices, 0)) < 200
