"""Writes, builds and runs the programs of `dtest reproduce`."""

import shutil
from pathlib import Path

from harness import BUILD, DTEST, MPIRUN

WRAPPERS = Path(shutil.which(MPIRUN) or MPIRUN).parent


def reproduce(shell, ranks, env, output="shown.c", program=DTEST, folder="results", launcher_arguments=()):
    words = ["launch", "-np", ranks, "--launcher", MPIRUN, "reproduce", folder, "--output", output]
    return shell.spawn(program, *words, "--", *launcher_arguments, env=env).wait(900)


def compile_program(shell, source, backend="mpi"):
    command = [WRAPPERS / ("mpicc" if backend == "mpi" else "mpicxx"), source]
    if backend == "nccl":
        cache = dict(
            line.split("=", 1) for line in (BUILD / "CMakeCache.txt").read_text().splitlines() if "=" in line
        )
        cuda = (
            Path(next(v for k, v in cache.items() if k.startswith("CMAKE_CUDA_COMPILER:")))
            .resolve()
            .parents[1]
        )
        nccl = Path(cache["NCCL_INCLUDE_DIR:PATH"])
        command += [f"-I{cuda}/include", f"-I{nccl}", *(BUILD / "standin").glob("lib[nc][cu][cd]*.so.*")]
    job = shell.run(*command, *(["-lgloo"] if backend == "gloo" else []))
    assert job.code == 0 and job.err == "", job


def run_program(shell, ranks, env=None):
    return shell.run(MPIRUN, "-np", ranks, "./a.out", env=env)
