"""What ci/cluster shows with real networks, as far as one host can."""

import pytest
from harness import DTEST, FAULTS, FAULTY_MPI, IS_MPICH, MPIRUN, fault


def test_one_rank_speaks_for_rank_0_and_names_its_host(shell):
    env = FAULTY_MPI | {"FAULTY_MPI_HOSTS": "a,a,b,b"} | fault("stop", 0)
    job = shell.mpirun(4, FAULTS, "--suite", "table", "--timeout", 3, "--control-address", "lo", env=env)
    assert job.code != 0 and job.err.count("dtest: rank 0 (a) has not answered") == 1, job
    (failure,) = shell.run(FAULTS, "report", "results").failures
    assert failure["culprits"] == [0] and "rank 0 (a)" in failure["message"], job


def launcher(shell, name, body):
    path = shell.folder / name
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_a_job_that_cannot_start_again_keeps_its_failure(shell):
    once = launcher(shell, "once", f'[ -e used ] && exit 255; : >used; exec {MPIRUN} "$@"')
    job = shell.launch(2, FAULTS, "--suite", "table", "--launcher", once, env=fault("abort", 1))
    assert (job.code, job.statuses) == (3, ["passed", "failed", "not_run"]), job
    assert "could not start the job again" in job.err, job


def test_srun_is_stopped_in_the_way_that_reaches_its_tasks(shell):
    script = "trap 'echo INT $SLURM_DISABLE_STATUS; exit 3' INT; echo started; while :; do sleep 0.1; done"
    job = shell.start(2, DTEST, "--launcher", launcher(shell, "srun", script), launch=True)
    assert job.wait_for("started"), job
    job.process.terminate()
    assert job.wait().code == 3 and "INT 1" in job.out, job


@pytest.mark.skipif(IS_MPICH, reason="the setting is Open MPI's")
def test_an_mpi_that_cannot_start_is_an_error_of_set_up(shell):
    broken = {"OMPI_MCA_pml": "absent"}
    job = shell.run(DTEST, "--backend", "mpi", env=broken)
    assert job.code == 2 and "dtest: MPI_Init failed" in job.err and "dtest doctor" in job.err, job
    job = shell.run(DTEST, "doctor", env=broken)
    assert job.code == 2 and "MPI_Init ended the process" in job.out, job


@pytest.mark.parametrize(
    "body,code,words", [("exit 255", 2, "exit code 255"), ("exec sleep 99", 3, "did not end")]
)
def test_a_launcher_that_cannot_start_doctor(shell, body, code, words):
    job = shell.run(
        DTEST, "launch", "-np", 2, "--launcher", launcher(shell, "bad", body), "doctor", "--timeout", 0.25
    )
    assert job.code == code and words in job.err, job
