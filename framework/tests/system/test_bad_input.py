"""Bad input gets one message and exit 2, before any test runs."""

import pytest
from harness import DTEST, FAULTY_MPI, LOST_CHECKS, MPIRUN, SAMPLES, assert_refused


@pytest.mark.parametrize(
    "arguments,words",
    [
        ("--suit allreduce", "did you mean --suite?"),
        ("--suite alreduce", "did you mean 'allreduce'?"),
        ("--dtype flaot16", "did you mean 'float16'?"),
        ("--op mxa", "did you mean 'max'?"),
        ("--count 4097x", "'4097x' is not a whole number"),
        ("--case nothing*", "matches no case"),
        ("--ranks 4", "the job has 3 active ranks"),
        ("--expect-ranks 8", "the job has 3 ranks"),
        ("--expect-hosts 2", "the job has 1 host"),
        ("--results /proc/none", "cannot use /proc/none"),
        ("--resume", "needs --results"),
        ("--control-address nowhere0", "'nowhere0' is not"),
    ],
)
def test_a_bad_option(shell, arguments, words):
    assert_refused(shell.run(MPIRUN, "-np", 3, DTEST, "--backend", "mpi", *arguments.split()), words)


def test_a_misspelt_command(shell):
    assert_refused(shell.run(DTEST, "lanuch", "-np", 2), "did you mean 'launch'?")


def test_a_refusal_leaves_earlier_results_alone(shell):
    before = shell.mpirun(2, DTEST, "--case", "adds*")
    files = {path: path.read_bytes() for path in before.results_folder.iterdir()}
    assert_refused(shell.mpirun(2, DTEST, "--suite", "typo"))
    assert files == {path: path.read_bytes() for path in before.results_folder.iterdir()}


def test_ranks_that_differ(shell):
    command = [DTEST, "--backend", "mpi"]
    job = shell.each(({}, command), ({"DTEST_SEED": 2}, command), ({}, command))
    assert_refused(job, "different options", "rank 1: --backend mpi --seed 2")
    assert_refused(shell.each(({}, command), ({}, [*command, "--oops"])), "rank 1: unknown option '--oops'")
    assert_refused(shell.each(({}, command), ({}, [SAMPLES, *command[1:]])), "different binaries")


@pytest.mark.parametrize("size,rank", [("PMI_SIZE", "PMI_RANK"), ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID")])
def test_another_launcher_starts_jobs_of_one_rank(shell, size, rank):
    jobs = [shell.spawn(DTEST, "--backend", "mpi", env={size: 2, rank: number}) for number in (0, 1)]
    assert_refused(jobs[0].wait(), f"{size}=2", "MPI sees a job of 1")
    assert (jobs[1].wait().code, jobs[1].err) == (2, "")


def test_a_run_that_only_skips_is_no_pass(shell):
    job = shell.mpirun(2, SAMPLES, "--case", "needs a cluster", "--case", "skips itself")
    assert (job.code, job.statuses) == (2, ["skipped", "skipped"])
    assert job.out.splitlines()[-1].startswith("NOTHING RAN")


def test_ordinary_spellings_name_the_same_cases(shell):
    (shell.folder / "saved.conf").write_bytes(
        b"\xef\xbb\xbfsuite = All_Reduce\r\ndtype = FP16\r\ncount=4 KiB, 1M\r\n"
    )
    listing = [DTEST, "--backend", "mpi", "--list"]
    plain = shell.run(
        *listing, *["--suite", "allreduce", "--dtype", "float16", "--count", "4096,1048576"]
    ).out
    assert "dtype=float16,op=sum,count=1048576" in plain
    assert (
        shell.run(*listing, *["--suite", "AllReduce", "--dtype", "half", "--count", "4K,1MiB"]).out == plain
    )
    assert shell.run(*listing, "--config", "saved.conf").out == plain
    assert (
        shell.run(
            *listing, env={"DTEST_SUITE": "all-reduce", "DTEST_DTYPE": "f16", "DTEST_COUNT": "4k,1m"}
        ).out
        == plain
    )


def test_hosts_are_counted_by_shared_memory(shell):
    hosts = FAULTY_MPI | {"FAULTY_MPI_HOSTS": "a,a,b"}
    job = shell.mpirun(3, DTEST, "--case", "adds*", "--expect-hosts", 2, "--control-address", "lo", env=hosts)
    assert job.code == 0, job
    assert [rank["host"] for rank in job.results["ranks"]] == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("name", "most_bytes", "code"), [("journal.jsonl", 10, 3), ("report.html", 20000, 2)]
)
def test_a_full_disk_is_no_pass(shell, name, most_bytes, code):
    job = shell.mpirun(2, LOST_CHECKS, "--suite", "disk", env={"MOST_BYTES": most_bytes})
    assert name in job.err and not list(job.results_folder.glob("*.part")), job
    assert job.code == code and "File too large" in job.err and "PASSED" not in job.out, job


def test_a_list_that_cannot_be_written_is_an_error(shell):
    assert_refused(
        shell.run("sh", "-c", f"'{DTEST}' --backend mpi --list >/dev/full"), "cannot write the list"
    )
