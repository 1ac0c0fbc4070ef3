"""What a test author writes, and what reaches the reports."""

import pytest
from harness import BACKENDS, DTEST, HAS_GPU, MPIRUN, SAMPLES, Shell, assert_refused


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("bad"))
    job = shell.mpirun(8, SAMPLES, "--suite", "bad", "--level", "smoke")
    assert job.code == 1, job
    return job


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_public_interface(shell, backend):
    job = shell.mpirun(3, SAMPLES, "--suite", "good,platform", backend=backend)
    assert job.code == 0, job
    assert job.results["summary"] == {"passed": 36, "failed": 0, "skipped": 2, "known": 0, "not_run": 0}
    assert job.results["cases"][0]["id"] == "good/adds every rank's value"
    assert job.case("good/needs a cluster")["reason"] == "needs at least 1000 ranks"
    assert job.case("good/groups/ranks=2,scale=-2")["status"] == "passed"
    assert "in subcase early" in job.case("good/skips itself")["reason"]
    assert job.out.count("seen once") == 1


@pytest.mark.parametrize(
    "name,kind,culprits,words",
    [
        ("all but one", "assertion", [0, 1, 2, 3, 4, 5, 7], ["ranks 0-5,7: samples.cpp:", "with context 42"]),
        ("throws", "exception", [1], ["threw no luck", "in subcase inner", "with while loading"]),
        ("says so", "assertion", [3], ["gave up"]),
        ("each its own", "assertion", [], ["0 == -1", "7 == -1"]),
        ("vectors", "assertion", [], ["ranks 0-7", "{1, 2} == {1, 3}"]),
        ("forgets to verify", "assertion", [], ["never verified"]),
        ("passes by mistake", "assertion", [], ["should_fail"]),
        ("skips alone", "mismatch", [1], ["skipped the case: tired"]),
        ("plain doctest", "assertion", [], ["2 == 3"]),
    ],
)
def test_every_rank_is_heard_once(bad, name, kind, culprits, words):
    (failure,) = bad.case(f"bad/{name}")["failures"]
    assert (failure["kind"], failure["culprits"]) == (kind, culprits)
    for word in words:
        assert word in failure["message"] and word in bad.out


def test_conformance_catches_an_average_that_is_a_sum(bad):
    cases = [case for case in bad.results["cases"] if case["test"] in ("unscaled/exact", "unscaled/random")]
    wrong = {case["id"] for case in cases if case["status"] == "failed"}
    shows = {
        c["id"]
        for c in cases
        if "op=avg" in c["id"] and "ranks=1" not in c["id"] and "count=0" not in c["id"]
    }
    assert wrong == shows and len(wrong) > 10


def test_junit_has_a_testcase_for_each_test_and_each_distinct_failure(bad):
    names = [testcase.get("name") for testcase in bad.junit.iter("testcase")]
    assert [name for name in names if name.startswith("unscaled/exact") and "[known " not in name] == [
        "unscaled/exact",
        "unscaled/exact [wrong_data: unscaled average]",
    ]
    assert {name for name in names if "[" not in name} == {case["test"] for case in bad.results["cases"]}


def test_repeat_gives_the_rate(shell):
    (failure,) = shell.mpirun(2, SAMPLES, "--case", "every third time", "--repeat", 7).failures
    assert "failed in 2 of 7 repeats (28.6%), first in number 3" in failure["message"]
    assert " --repeat 7 " in failure["rerun"]


def test_text_stays_text(shell):
    job = shell.mpirun(2, SAMPLES, "--suite", "text")
    text = "]]><b>&amp;\\x1b[31mé\\xc3\\x00end"
    assert text in job.failures[0]["message"] and text in job.out
    assert text in job.junit.find(".//failure").text
    assert job.junit.find(".//testcase").get("name") == "<a href='x'>&\"$(touch pwned)\" *\\xff"
    assert "more bytes" in job.failures[1]["message"] and len(job.out) < 20000
    assert "\x1b" not in job.out and "##[" not in job.out
    assert not any(line.strip().startswith("::") for line in job.out.splitlines())
    again = shell.run("sh", "-c", job.failures[0]["rerun"])
    assert again.code == 1 and not (shell.folder / "pwned").exists()


def test_output_without_a_final_newline_does_not_run_into_the_next_line(shell):
    job = shell.run(SAMPLES, "--backend", "mpi", "--suite", "unfinished")
    lines = job.out.splitlines()
    for printed, following in [
        ("step 1", "failing unfinished/lines/step=1"),
        ("step 2", "FAILED  unfinished/lines/step=1"),
        ("whole", "dying"),
        ("dying", "FAILED  unfinished/last words"),
    ]:
        assert printed in lines and lines[lines.index(printed) + 1] == following, job
    assert job.err == "aside 1\naside 2\n"


def test_a_skip_while_unwinding_does_not_hide_a_mismatch(shell):
    job = shell.mpirun(2, SAMPLES, "--suite", "released")
    assert (job.code, [failure["kind"] for failure in job.failures]) == (1, ["mismatch"]), job


def test_a_trace_may_not_take_the_name_that_the_reports_clear(shell):
    (shell.folder / "r").mkdir()
    job = shell.run(
        SAMPLES, "--backend", "mpi", "--case", "devices", "--results", "r", "--trace", "r/samples.csv"
    )
    assert_refused(job, "something else")


def test_reports_record_the_nccl_variables_and_no_others(shell):
    command = [DTEST, "--backend", "mpi", "--case", "adds*", "--results", "results", "--seed", "0x10"]
    job = shell.each(
        ({"NCCL_ALGO": "Ring"}, command), ({"NCCL_DEBUG": "WARN"}, command), env={"TOKEN": "hunter2"}
    )
    assert job.results["variables"]["NCCL_ALGO"] == "Ring"
    assert job.results["ranks"][1]["variables"] == {"NCCL_ALGO": "(unset)", "NCCL_DEBUG": "WARN"}
    assert job.results["seed"] == 16 and "MPI" in job.results["versions"]["mpi"]
    assert not any("hunter2" in path.read_text() for path in job.results_folder.iterdir())


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_without_a_gpu_auto_says_so_everywhere_and_nccl_is_refused(shell):
    job = shell.run(MPIRUN, "-np", 2, DTEST, "--backend", "auto", "--case", "adds*", "--results", "results")
    assert job.code == 0, job
    lines = job.out.splitlines()
    reports = [
        (job.results_folder / name).read_text() for name in ("junit.xml", "results.json", "journal.jsonl")
    ]
    assert all("NCCL was NOT" in text for text in [lines[0], lines[-1], *reports])
    assert_refused(
        shell.run(MPIRUN, "-np", 2, DTEST, "--backend", "nccl"), "ranks 0-1: no NVIDIA GPU was found"
    )


def test_colour_needs_a_terminal_and_yields_to_no_color(shell):
    on_terminal = ["python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    command = [DTEST, "--backend", "mpi", "--case", "adds*"]
    assert "\x1b[" in shell.run(*on_terminal, *command, env={"TERM": "xterm", "NO_COLOR": ""}).out
    for job in (
        shell.run(*on_terminal, *command, env={"TERM": "xterm", "NO_COLOR": "1"}),
        shell.run(*command),
    ):
        assert "PASSED" in job.out and "\x1b" not in job.out
