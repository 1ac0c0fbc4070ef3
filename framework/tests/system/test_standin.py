"""Binding, versions and faults of the NCCL path, on the stand-in."""

import shutil

import pytest
from harness import BUILD, DTEST, FAULTS, FAULTY_MPI, MPIRUN, STANDIN, assert_refused

QUICK = ["--case", "adds*"]
SMOKE = ["--suite", "allreduce", "--level", "smoke"]
COMMAND = [DTEST, "--backend", "auto", "--results", "results", "--control-address", "lo", *QUICK]


def nccl(shell, ranks, *arguments, program=DTEST, **settings):
    env = {f"STANDIN_{name.upper()}": value for name, value in settings.items()}
    return shell.mpirun(ranks, program, *arguments, backend="nccl", env=env)


def column(job, field):
    assert job.code == 0 and job.results["backend"]["name"] == "nccl", job
    return [rank[field] for rank in job.results["ranks"]]


def test_binding_follows_the_visibility_list(shell):
    job = nccl(shell, 8, *QUICK)
    uuids = column(job, "uuid")
    assert column(job, "ordinal") == list(range(8)) and len(set(uuids)) == 8

    job = shell.each(*(({"CUDA_VISIBLE_DEVICES": gpu}, COMMAND) for gpu in (5, 0, 7)), env=STANDIN)
    assert (column(job, "ordinal"), column(job, "uuid")) == ([0, 0, 0], [uuids[5], uuids[0], uuids[7]])

    job = shell.mpirun(3, DTEST, *QUICK, backend="nccl", env={"CUDA_VISIBLE_DEVICES": f"6,{uuids[1]},3"})
    assert column(job, "uuid") == [uuids[6], uuids[1], uuids[3]]

    job = shell.each(
        ({"CUDA_VISIBLE_DEVICES": "0,1"}, COMMAND), ({"CUDA_VISIBLE_DEVICES": "1,0"}, COMMAND), env=STANDIN
    )
    assert column(job, "uuid") == uuids[:2]


def test_surplus_ranks_are_refused_or_sit_out(shell):
    assert_refused(nccl(shell, 3, *QUICK, devices=2), "no GPU is left for rank 2", "--surplus-ranks share")
    assert_refused(
        nccl(shell, 3, "--surplus-ranks", "idle", "--expect-ranks", 3, devices=2), "2 ranks and 1 idle"
    )
    job = nccl(shell, 4, "--surplus-ranks", "idle", *SMOKE, devices=2)
    assert column(job, "idle") == [False, False, True, True]
    assert not any("ranks=3" in case["id"] for case in job.results["cases"])


def test_ranks_share_one_gpu_and_every_report_says_what_that_leaves_out(shell):
    job = nccl(shell, 4, "--surplus-ranks", "share", *SMOKE, devices=1)
    assert len(set(column(job, "uuid"))) == 1
    reports = [(job.results_folder / name).read_text() for name in ("junit.xml", "results.json")]
    assert all(
        "P2P, SHM and NVLS were not exercised" in text for text in [job.out.splitlines()[-1], *reports]
    )


def test_mixed_hosts(shell):
    def hosts(*arguments, gpus_on_a=1, gpus_on_b=2):
        a = ({"STANDIN_HOST": "a", "STANDIN_DEVICES": gpus_on_a}, [*COMMAND, *arguments])
        b = ({"STANDIN_HOST": "b", "STANDIN_DEVICES": gpus_on_b}, [*COMMAND, *arguments])
        return shell.each(a, b, a, b, env=STANDIN | FAULTY_MPI | {"FAULTY_MPI_HOSTS": "a,b,a,b"})

    assert column(hosts("--expect-hosts", 2, gpus_on_a=4), "ordinal") == [0, 0, 1, 1]
    assert column(hosts("--surplus-ranks", "idle"), "ordinal") == [0, 0, -1, 1]
    assert_refused(hosts(), "a has 2 ranks and 1 GPU")
    assert_refused(hosts(gpus_on_b=0), "only some ranks can use a GPU", "ranks 1,3 (b)")


def test_an_unusable_gpu_is_never_a_cpu_pass(shell):
    broken = {"STANDIN_INIT_ERROR": 803}
    assert_refused(shell.mpirun(2, DTEST, backend="auto", env=broken), "CUDA error 803", "--backend mpi")
    assert shell.mpirun(2, DTEST, *QUICK, env=STANDIN | broken).code == 0


@pytest.mark.parametrize(
    "settings,reason",
    [
        ({"nccl_version": 21803}, "needs NCCL 2.24, and 2.18.3"),
        ({"compute_capability": "8.0"}, "capability 9.0"),
    ],
)
def test_what_the_library_lacks_is_a_skip_that_says_what_it_needs(shell, settings, reason):
    job = nccl(shell, 2, *SMOKE, **settings)
    float8 = [case for case in job.results["cases"] if "float8" in case["id"]]
    assert job.code == 0 and len(float8) == 2, job
    assert all(reason in case["reason"] for case in float8)


def test_versions_that_cannot_work_are_refused(shell):
    assert_refused(nccl(shell, 2, nccl_version=21701), "NCCL 2.17.1 is loaded")
    job = shell.each(({}, COMMAND), ({"STANDIN_NCCL_VERSION": 22703}, COMMAND), env=STANDIN)
    assert_refused(job, "different versions", "rank 1: 2.27.3")


@pytest.mark.parametrize("devices,gibibytes", [(4, "8.0"), (1, "2.0")])
def test_free_memory_is_divided_only_among_ranks_that_share_a_gpu(shell, devices, gibibytes):
    arguments = ["--case", "memory", "--surplus-ranks", "share"]
    job = nccl(shell, 4, *arguments, program=BUILD / "tests/fixtures", devices=devices)
    assert job.results["cases"][0]["reason"].endswith(f"and has {gibibytes}"), job


def test_a_built_in_trial_waits_only_for_its_call_and_its_check(shell):
    case = "allreduce/exact/dtype=float32,op=sum,count=5000,ranks=1"
    env = {"LD_PRELOAD": BUILD / "tests/speed/libcount_waits.so"}
    job = shell.mpirun(1, DTEST, "--case", case, "--repeat", 10, backend="nccl", env=env)
    assert job.code == 0 and "waits 20 10\n" in job.err, job


def test_launch_picks_the_nccl(shell):
    job = shell.run(DTEST, "launch", "-np", 2, "--nccl-lib", BUILD / "standin", *COMMAND[1:])
    assert column(job, "device") == ["dtest stand-in (not a GPU)"] * 2
    assert_refused(shell.launch(2, DTEST, "--nccl-lib", BUILD / "standin", *QUICK), "would test no NCCL")


def test_a_rank_that_loads_another_nccl_than_was_picked_is_refused(shell):
    shutil.copytree(BUILD / "standin", shell.folder / "new")
    # As on a host that lacks the folder.
    launcher = shell.folder / "elsewhere"
    launcher.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={BUILD / "standin"} exec {MPIRUN} "$@"\n')
    launcher.chmod(0o755)
    job = shell.run(DTEST, "launch", "-np", 2, "--launcher", launcher, "--nccl-lib", "new", *COMMAND[1:])
    assert_refused(job, f"NCCL was loaded from {BUILD}/standin/libnccl.so.2, not from {shell.folder}/new")


@pytest.mark.parametrize(
    "version,arguments,status", [(22809, [], "known"), (22809, ["--strict"], "failed"), (22907, [], "passed")]
)
def test_the_one_rank_average(shell, version, arguments, status):
    case = "allreduce/exact/dtype=float32,op=avg,count=4097,ranks=1"
    job = nccl(shell, 1, "--case", case, *arguments, nccl_version=version)
    assert (job.code, job.statuses) == (int(status == "failed"), [status]), job


@pytest.mark.parametrize("strict", [False, True])
def test_a_known_refusal_costs_one_communicator_unless_strict(shell, strict):
    points = [(mode, count) for mode in ("", ",mode=nonblocking") for count in (1, 2, 3)]
    case = "--case=allreduce/exact/dtype=float8_e4m3,op=avg,count={1},ranks=1{0}"
    arguments = [case.format(*point) for point in points] + ["--case=adds*"] + ["--strict"] * strict
    job = nccl(shell, 1, *arguments, log="log")
    expected = (
        ["failed"] * 6 if strict else ["known"] * 3 + ["skipped"] * 3 + ["failed"]
    )  # as they were named
    assert sorted(job.statuses) == sorted(["passed", *expected]), job
    assert (shell.folder / "log").read_text().count("blocking=0") == (3 if strict else 1)


@pytest.mark.parametrize(
    "kind", ["flip_bit", "unscaled_avg", "drop_rank", "short_write", "stray_write", "ranks_differ"]
)
def test_the_kernels_catch_wrong_data(shell, kind):
    job = nccl(shell, 3, *SMOKE, fault=kind)
    assert job.code == 1 and "wrong_data" in {failure["kind"] for failure in job.failures}, job


@pytest.mark.parametrize("mode,rank", [("blocking", 2), ("nonblocking", 0)])
@pytest.mark.parametrize(
    "kind,code,failure,after",
    [
        ("enqueue_error", 1, "exception", "passed"),
        ("async_error", 1, "exception", "passed"),
        ("sticky_error", 3, "crash", "not_run"),
        ("stuck_stream", 3, "hang", "not_run"),
    ],
)
def test_a_fault_in_a_call(shell, kind, code, failure, after, mode, rank):
    arguments = ["--suite", "table", "--mode", mode, "--timeout", 2]
    job = nccl(shell, 4, *arguments, program=FAULTS, fault=f"{kind},rank={rank},call=3")
    assert (job.code, job.statuses) == (code, ["passed", "failed", after]), job
    assert (job.failures[0]["kind"], job.failures[0]["culprits"]) == (failure, [rank]), job


@pytest.mark.parametrize("mode,rank", [("blocking", 0), ("nonblocking", 2)])
@pytest.mark.parametrize(
    "kind,code,failure,stage",
    [
        ("error_init", 2, "exception", "start-up"),
        ("crash_init", 3, "crash", "start-up"),
        ("hang_init", 3, "hang", "start-up"),
        ("crash_destroy", 3, "crash", "shutdown"),
        ("hang_destroy", 3, "hang", "shutdown"),
    ],
)
def test_a_fault_of_a_communicator(shell, kind, code, failure, stage, mode, rank):
    job = nccl(shell, 4, *QUICK, "--mode", mode, "--timeout", 2, fault=f"{kind},rank={rank}")
    assert (job.code, job.statuses) == (code, ["not_run" if stage == "start-up" else "passed", "failed"]), job
    (found,) = job.case(f"dtest/{stage}")["failures"]
    # Ranks that all wait inside the library look alike.
    assert (found["kind"], found["culprits"]) == (failure, [] if kind == "hang_init" else [rank]), job


def test_asking_only_for_what_the_library_lacks_is_no_pass(shell):
    job = nccl(shell, 2, *SMOKE, "--dtype", "float8_e4m3", compute_capability="8.0")
    assert (job.code, set(job.statuses)) == (2, {"skipped"}), job


def test_a_call_that_an_inherited_setting_rules_out_fails(shell):
    case = ["--case", "allgather/exact/dtype=float32,count=1021,ranks=2"]
    job = shell.mpirun(2, DTEST, *case, backend="nccl", env={"NCCL_ALGO": "Tree"})
    assert (job.code, job.failures[0]["culprits"]) == (1, []), job
    assert "no algorithm/protocol" in job.out and "NCCL_ALGO=Tree" in job.failures[0]["rerun"], job
    assert nccl(shell, 2, "--case", "allgather/exact/*", "--count", 1021, "--algo", "nvls,ring").code == 0


def test_a_protocol_does_not_excuse_an_inherited_algorithm(shell):
    arguments = [*SMOKE, "--dtype", "float32", "--op", "sum", "--proto", "simple"]
    job = shell.mpirun(2, DTEST, *arguments, backend="nccl", env={"NCCL_ALGO": "nvls", "STANDIN_NVLS": 0})
    assert job.code == 1 and "no algorithm/protocol" in job.failures[0]["message"], job


@pytest.mark.parametrize(
    "command,arguments,untested",
    [
        (None, ["--algo=nvls"], "--algo nvls"),
        (None, ["--algo=nvls,ring"], "--algo nvls"),
        (
            None,
            ["--algo=nvls,ring", "--proto=simple", "--fail-on-skip"],
            "--algo nvls; --algo nvls --proto simple",
        ),
        (None, ["--algo=tree,ring", "--fail-on-skip"], None),
        ("bench", ["--algo=nvls"], "--algo nvls"),
        ("bench", ["--algo=nvls,ring"], "--algo nvls"),
    ],
)
def test_an_algorithm_that_never_ran_is_no_pass(shell, command, arguments, untested):
    brief = ["--level=smoke", "--dtype=float32"] if command is None else ["-b8", "-e8", "--trials=2", "-n2"]
    job = shell.mpirun(
        2,
        DTEST,
        "--suite=allreduce,gather",
        *brief,
        *arguments,
        backend="nccl",
        command=command,
        env={"STANDIN_NVLS": 0},
    )
    assert job.code == (1 if untested else 0) and "passed" in job.statuses, job
    first_lines = [failure["message"].splitlines()[0] for failure in job.failures[:1]]
    assert first_lines == ([f"never tested: {untested}"] if untested else []), job


def test_the_rerun_line_of_a_shutdown_has_the_same_cases(shell):
    def ids(job):
        return [case["id"] for case in job.results["cases"]]

    chosen = [*SMOKE, "--case", "*exact/*", "--exclude", "*op=min*", "--count", "5,6", "--shard", "2/3"]
    job = nccl(shell, 2, *chosen, fault="crash_destroy,rank=1")
    *cases, last = ids(job)
    again = shell.run("sh", "-c", job.failures[0]["rerun"] + " --results results", env=STANDIN)
    assert (last, again.code, ids(again)) == ("dtest/shutdown", 0, cases), again


def test_a_rerun_line_carries_the_nccl_settings(shell):
    env = {"STANDIN_FAULT": "flip_bit", "NCCL_ALGO": "ring;allreduce:tree"}
    rerun = shell.mpirun(2, DTEST, *QUICK, backend="nccl", env=env).failures[0]["rerun"]
    again = shell.run("sh", "-c", rerun + " --results results", env=STANDIN)
    assert again.results["variables"]["NCCL_ALGO"] == env["NCCL_ALGO"]
