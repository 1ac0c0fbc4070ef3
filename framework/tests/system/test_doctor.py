"""dtest doctor reports where a run could not start, and a run makes the cheap checks too."""

import os
import subprocess

import pytest
from harness import DTEST, FAULTS, FAULTY_MPI, HAS_GPU, HAS_NCCL, MPIRUN, STANDIN, assert_refused, fault

DOCTOR = [DTEST, "doctor"]
RUN = [DTEST, "--case", "adds*"]
POINTER = "`dtest doctor`"
NET = 'const char *ncclNetPlugin_v8[32] = {"Own"};'
needs_nccl = pytest.mark.skipif(not HAS_NCCL, reason="built without NCCL")


def plugin(shell, name, source):
    path = shell.folder / name
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source.encode(), check=True, timeout=120
    )
    return path


def assert_report(job, code, *texts):
    assert job.code == code, job
    assert job.out.splitlines()[-1].startswith({0: "READY", 2: "NOT READY", 3: "CUT SHORT"}[code]), job
    for text in texts:
        assert text in job.out, job


def test_a_sound_host_alone(shell):
    job = shell.run(*DOCTOR, "--strict", "--suite", "allreduce")
    assert_report(job, 0, "ok       /dev/shm", "skipped  network", "Without effect here: --suite.")
    assert job.err == ""


@needs_nccl
def test_a_sound_job_through_launch(shell):
    launch = [DTEST, "launch", "-np", 3, "--launcher", MPIRUN, "doctor"]
    assert_report(
        shell.run(*launch, "--expect-ranks", 3, env=STANDIN), 0, "3 GPUs for 3 ranks", "as expected"
    )
    assert_report(shell.run(*launch, "--expect-hosts", 2, env=STANDIN), 2, "the job has 1 host")


def test_a_bad_option_is_one_message(shell):
    job = shell.run(MPIRUN, "-np", 2, *DOCTOR, "--stritc")
    assert_refused(job, "did you mean --strict?")
    assert "Checks the set-up" in shell.run(*DOCTOR, "--help").out


def test_a_matrix_is_refused(shell):
    job = shell.run(
        DTEST, "launch", "-np", 1, "--launcher", MPIRUN, "doctor", "--env-matrix", "NCCL_ALGO=rnig"
    )
    assert_refused(job, "leave out --env-matrix")


def test_another_launcher(shell):
    jobs = [shell.spawn(*DOCTOR, env={"PMI_SIZE": 2, "PMI_RANK": rank}) for rank in (0, 1)]
    assert_report(jobs[0].wait(), 2, "(PMI_SIZE=2), but MPI sees a job of 1", "own mpirun", "limits")
    assert jobs[1].wait().out == ""


@pytest.mark.skipif(HAS_GPU, reason="there is a driver")
def test_no_driver(shell):
    assert_report(shell.run(*DOCTOR, "--backend", "nccl"), 2, "PROBLEM  GPUs", "mend: nvidia-smi must")
    assert_report(shell.run(*DOCTOR), 0, "a run would test MPI, and NOT NCCL")
    assert_refused(shell.run(*RUN, "--backend", "nccl"), POINTER)


@needs_nccl
def test_ranks_that_differ(shell):
    odd = {"STANDIN_NCCL_VERSION": 22703, "NCCL_PROTO": "LL", "DTEST_SEED": 2, "STANDIN_DEVICES": 0}
    odd |= {
        "NCCL_NET_PLUGIN": plugin(shell, "net.so", NET + 'const char *name = "NCCL_MY_TOKEN";'),
        "NCCL_MY_TOKEN": "hunter2",
        "KEY": "hunter2",
    }
    job = shell.each(({}, DOCTOR), (odd, DOCTOR), ({}, DOCTOR), env=STANDIN)
    assert_report(
        job,
        2,
        "different options",
        "only some ranks can use a GPU",
        "): 2.27.3 from",
        "plugins differ",
        "): LL\n",
        "NCCL_MY_TOKEN differs",
    )
    assert "hunter2" not in job.out + job.err


def test_names_are_looked_up_in_files_and_plugins(shell):
    (shell.folder / ".nccl.conf").write_text("KEY=hunter2\nNCCL_IB_DISABEL=1\nexport NCCL_ALGO=Ring\n")
    plugin(shell, "libnccl-net-own.so", NET + 'const char *name = "NCCL_IB_TCX";')
    env = {"NCCL_CONF_FILE": ".nccl.conf", "NCCL_IB_TCX": 1, "LD_LIBRARY_PATH": shell.folder}
    job = shell.run(*DOCTOR, env=env | {"NCCL_NET_PLUGIN": "own", "NCCL_NET": "own"})
    assert_report(job, 0, "Did you mean NCCL_IB_DISABLE?", ".nccl.conf, line 3", "libnccl-net-own.so (build")
    assert "NCCL_IB_TCX" not in job.out and "hunter2" not in job.out, job
    job = shell.run(*DOCTOR, env=env | {"NCCL_NET_PLUGIN": "absent"})
    assert_report(job, 2, "Did you mean NCCL_IB_TC?", "a plugin that a setting names does not load")


def test_what_a_setting_names_must_be_there(shell):
    os.mkfifo(shell.folder / "fifo")
    env = {"SYSFS_PATH": shell.folder, "NCCL_NET": "IB", "NCCL_IBVERBS_LIB": "absent.so"}
    env |= {"NCCL_TUNER_PLUGIN": plugin(shell, "net.so", NET), "NCCL_GIN_PLUGIN": "./fifo"}
    assert_report(
        shell.run(*DOCTOR, env=env | {"NCCL_CONF_FILE": "fifo", "NCCL_TOPO_FILE": "absent.xml"}),
        2,
        "IB: it has no active RDMA port",
        "NCCL_IBVERBS_LIB names does not load",
        "net.so has no symbol ncclTunerPlugin_vN",
        "./fifo: it is not a plain file",
        "fifo, which NCCL_CONF_FILE names, is a pipe",
        "absent.xml, which NCCL_TOPO_FILE names, does not exist",
    )


@needs_nccl
def test_a_run_refuses_a_file_that_nccl_would_read_forever(shell):
    job = shell.run(*RUN, env=STANDIN | {"NCCL_CONF_FILE": "/dev/zero"})
    assert_refused(job, "/dev/zero, which NCCL_CONF_FILE names")


@needs_nccl
def test_another_nccl_than_the_one_asked_for(shell):
    job = shell.run(*DOCTOR, "--nccl-from", shell.folder, env=STANDIN)
    assert_report(job, 2, f"--nccl-lib names {shell.folder}, but")


@needs_nccl
def test_the_values_of_algo_and_proto(shell):
    env = STANDIN | {"NCCL_ALGO": "rnig", "NCCL_PROTO": "^LL128;allreduce:LL128"}
    job = shell.run(*DOCTOR, env=env)
    assert_report(job, 2, "fails with this NCCL_ALGO", "did you mean Ring?", "1 problem")
    assert_report(shell.run(*DOCTOR, env=env | {"NCCL_ALGO": "ring"}), 0, "can read NCCL_ALGO and NCCL_PROTO")
    old = shell.run(*DOCTOR, env=env | {"STANDIN_NCCL_VERSION": 22105})
    assert_report(old, 0, "may not read NCCL_ALGO", "lists for single collectives need NCCL 2.24")


@needs_nccl
def test_the_loaded_nccl_says_which_names_it_reads(shell):
    source = 'const char *names[] = {"NCCL_BUFFSIZE", "NCCL_ALGO2", "LL", "ncclNetPlugin_v40"};'
    source += "int ncclGetVersion(int *v) { *v = 29900; return 0; }"
    env = {"LD_PRELOAD": plugin(shell, "newer.so", source), "NCCL_ALGO2": 1, "NCCL_PROTO": "LL"}
    job = shell.run(*DOCTOR, env=env)
    assert_report(job, 0, "2.99.0 from", "NCCL_PROTO belongs to another version")
    assert "NCCL_ALGO2" not in job.out, job
    job = shell.run(
        *DOCTOR, env=env | {"NCCL_PROTO": "LL64", "NCCL_NET_PLUGIN": plugin(shell, "net.so", NET)}
    )
    assert_report(job, 2, "fails with this NCCL_PROTO", "only ncclNetPlugin_v8, which this NCCL does not")


@pytest.mark.parametrize(
    "body,words",
    [("__builtin_abort();", "crashed with SIGABRT"), ("for (;;) pause();", "did not finish in 3 s")],
)
def test_a_plugin_that_crashes_or_hangs(shell, body, words):
    source = f"#include <unistd.h>\n__attribute__((constructor)) void start(void) {{ {body} }}"
    job = shell.run(*DOCTOR, "--timeout", 3, env={"NCCL_TUNER_PLUGIN": plugin(shell, "bad.so", source)})
    assert_report(job, 2, f"loading NCCL's plugins {words}", "ok       limits")


def test_a_rank_that_never_joins(shell):
    job = shell.spawn(MPIRUN, "-np", 2, FAULTS, "doctor", "--timeout", 2, env=fault("sleep", 1, "load"))
    job.wait_for_ranks()
    assert job.code != 0 and "MPI_Init did not finish" in job.out and "CUT SHORT" in job.out, job


def test_hosts_that_cannot_reach_each_other(shell):
    command = [MPIRUN, "-np", 3, FAULTS, "doctor", "--backend", "mpi"]
    hosts = FAULTY_MPI | {"FAULTY_MPI_HOSTS": "a,b,c"}
    assert_report(shell.run(*command, env=hosts), 0, "get through on 6 of the 6 ways")
    assert_report(shell.run(*command, env=hosts | {"FIREWALL": 1}), 2, "host b cannot reach hosts a, c\n")


def test_a_low_limit_on_open_files(shell):
    limited = ["sh", "-c", 'ulimit -n 200 && exec "$@"', "sh"]
    assert_report(shell.run(*limited, *DOCTOR), 0, "hard limit on open files", "): 200\n")
    job = shell.run(*limited, *RUN, "--backend", "mpi")
    assert job.code == 0 and "warning: the hard limit on open files" in job.err, job


@needs_nccl
def test_a_run_warns_of_what_would_affect_it(shell):
    odd = {"NCCL_PROTO": "LL", "NCCL_DEBUGG": "INFO", "NCCL_SOME_PLUGINS_OWN": 1}
    job = shell.each(({}, RUN), (odd, RUN), env=STANDIN)
    assert job.code == 0 and job.err.count("dtest: warning: ") == 2, job
    assert "NCCL_PROTO differs" in job.err and "Did you mean NCCL_DEBUG?" in job.err, job
    assert shell.run(*RUN, "--backend", "mpi", env=odd).err == ""
    shared = shell.run(
        MPIRUN, "-np", 2, *RUN, "--surplus-ranks", "share", env=STANDIN | {"STANDIN_DEVICES": 1}
    )
    assert (shared.code, shared.err) == (0, ""), shared


def test_a_run_points_to_doctor_unless_an_option_is_at_fault(shell):
    command = [*RUN, "--backend", "mpi"]
    assert_refused(shell.each(({}, command), ({"DTEST_SEED": 2}, command)), POINTER)
    assert_refused(shell.run(*command, env={"PMI_SIZE": 2}), POINTER)
    assert POINTER in shell.mpirun(2, FAULTS, "--suite", "table", env=fault("error", 1, "MPI_Comm_dup")).err
    for slip in (["--suite", "typo"], ["--oops"], ["--expect-ranks", 2]):
        job = shell.run(*command, *slip)
        assert job.code == 2 and POINTER not in job.err, job
