"""dtest reproduce. test_relay_faults.py scores it on faults of rings and trees."""

import re

import pytest
from harness import BUILD, DTEST, FAULTY_MPI, HAS_NCCL, STANDIN, assert_refused
from planted import faulty
from reproducers import compile_program, reproduce, run_program

HAS_GLOO = "gloo" in (BUILD / "dtest-backends").read_text().split()
SUM = "allreduce/exact/dtype=float64,op=max,count=4097,ranks=3,layout=inplace+1,mode=nonblocking"
OUTPUT, CHANGED_INPUT, UNUSED_OUTPUT, MARGIN = range(4)


def write_every_call(shell, backend, mode, symptom):
    source = shell.folder / ("all.c" if backend == "mpi" else "all.cpp")
    source.write_text(shell.run(BUILD / "tests/write_program", backend, mode, symptom).out)
    compile_program(shell, source, backend)


@pytest.mark.parametrize(
    "mode,symptom,kind",
    [
        ("blocking", OUTPUT, "flip"),
        ("nonblocking-ctypes", OUTPUT, "unwritten"),
        ("blocking", CHANGED_INPUT, "change_input"),
        ("nonblocking", UNUSED_OUTPUT, "write_unused"),
        ("blocking", MARGIN, "write_before"),
    ],
)
def test_every_call_is_written_rightly_for_mpi(shell, mode, symptom, kind):
    write_every_call(shell, "mpi", mode, symptom)
    assert run_program(shell, 4).code == 0
    collectives = ["allreduce", "broadcast", "reduce", "allgather", "reducescatter"]
    collectives += ["alltoall", "alltoallv", "gather", "scatter", "sendrecv"]
    side = "sender" if kind == "change_input" else "receiver"
    for collective in collectives if kind == "flip" else ["all"]:
        job = run_program(shell, 3, faulty(kind, collective=collective, side=side))
        assert job.code == 1, (collective, job)


@pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")
@pytest.mark.parametrize("mode", ["blocking", "nonblocking"])
def test_every_call_is_written_rightly_for_nccl(shell, mode):
    write_every_call(shell, "nccl", mode, OUTPUT)
    job = run_program(shell, 3, STANDIN)
    assert job.code == 0, job
    assert run_program(shell, 3, STANDIN | {"STANDIN_FAULT": "flip_bit,rank=1"}).code == 1


@pytest.mark.skipif(not HAS_GLOO, reason="built without Gloo")
def test_every_call_is_written_rightly_for_gloo(shell):
    write_every_call(shell, "gloo", "blocking", OUTPUT)
    job = run_program(shell, 3, {"GLOO_SOCKET_IFNAME": "lo"})
    assert job.code == 0, job


def test_a_failure_shrinks_to_one_plain_call(shell):
    env = faulty("flip", rank=2, min_ranks=2, min_bytes=200, extent="element")
    assert shell.mpirun(3, DTEST, "--case", SUM, "--strict", env=env).code == 1
    job = reproduce(shell, 3, env)
    assert job.code == 0 and "1 call on 2 ranks; all_reduce(float32, sum, 65)" in job.out, job
    text = (shell.folder / "shown.c").read_text()
    assert len(text.splitlines()) < 100 and "dtest/" not in text
    for words in ("mpicc shown.c && mpirun -np 3 ./a.out", "Library: ", SUM):
        assert words in text.split("#include")[0]
    compile_program(shell, "shown.c")
    assert [run_program(shell, 3, each).code for each in (env, None)] == [1, 0]


def test_a_fault_that_comes_and_goes_has_its_rate(shell):
    env = faulty("flip", percent=5, rank=1)
    assert (
        shell.mpirun(2, DTEST, "--case", "allreduce/exact/*", "--count", 1, "--fail-fast", env=env).code == 1
    )
    job = reproduce(shell, 2, env)
    rate = re.search(r"comes and goes: it showed in \d+ of \d+ rounds \(([\d.]+)%\)", job.out)
    assert job.code == 0 and rate and 2 <= float(rate[1]) <= 10, job
    assert rate[0] in (shell.folder / "shown.c").read_text()


@pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")
def test_a_fault_of_nccl_keeps_its_protocol(shell):
    env = STANDIN | {"STANDIN_FAULT": "flip_bit,proto=LL128"}
    case = "allreduce/exact/dtype=float32,op=sum,count=5,ranks=2,proto=ll128"
    assert shell.mpirun(2, DTEST, "--case", case, backend="nccl", env=env).code == 1
    assert_refused(reproduce(shell, 2, env), "end it in .cpp")
    assert reproduce(shell, 2, env, "shown.cpp").code == 0
    compile_program(shell, "shown.cpp", "nccl")
    assert [run_program(shell, 2, each).code for each in (env, STANDIN)] == [1, 0]


def test_it_says_so_when_a_fault_will_not_repeat(shell):
    assert shell.mpirun(3, DTEST, "--case", SUM, env=faulty("flip")).code == 1
    job = reproduce(shell, 3, FAULTY_MPI)
    assert job.code == 1 and "it will not repeat" in job.out, job
    assert not (shell.folder / "shown.c").exists()


def test_bad_usage_loses_nothing(shell):
    assert_refused(reproduce(shell, 2, None), "there is no journal in results")
    assert shell.mpirun(2, DTEST, "--suite", "barrier", "--level", "smoke").code == 0
    assert_refused(reproduce(shell, 2, None), "has no wrong result")
    assert_refused(reproduce(shell, 3, None), "had 2 ranks")
    assert_refused(reproduce(shell, 2, None, "nowhere/shown.c"), "there is no folder nowhere")
    (shell.folder / "mine.c").write_text("int mine;")
    assert_refused(reproduce(shell, 2, None, "mine.c"), "mine.c exists")
    assert (shell.folder / "mine.c").read_text() == "int mine;"
    assert_refused(shell.run(DTEST, "reproduce", "results"), "dtest launch -np N reproduce")
