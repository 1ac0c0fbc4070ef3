"""HIP with RCCL and Ascend with HCCL, on the layers of ci/other-libraries. No result here is a device's."""

import re
from pathlib import Path

import pytest
from harness import BUILD, DTEST, FAULTS, assert_refused, fault

ROOT = Path(__file__).parents[3]
STANDIN = {"LD_LIBRARY_PATH": f"{BUILD}/layers:{BUILD.parent}/test/standin", "STANDIN_NCCL_VERSION": 22105}
LAYERS = {
    "rccl": STANDIN | {"LD_PRELOAD": BUILD / "layers/libhip_layer.so"},
    "hccl": STANDIN,
}
LACKING = {"scan", "onesided", "kernels", "lifecycle"}
ONE_CASE = ["--case", "adds every rank's value"]


def run(shell, backend, ranks, *arguments, env=None, program=DTEST, **options):
    return shell.mpirun(
        ranks, program, *arguments, backend=backend, env=LAYERS[backend] | (env or {}), **options
    )


@pytest.mark.parametrize(
    ("backend", "platform", "lacking"),
    [("rccl", "hip", set()), ("hccl", "ascend", {"gather", "memory", "clique"})],
)
def test_the_smoke_level_passes(shell, backend, platform, lacking):
    job = run(shell, backend, 3, "--level", "smoke", seconds=600)
    assert job.code == 0 and "NO GPU" in job.out and backend.upper() in job.out, job
    assert job.results["platform"] == platform
    passed = {case["suite"] for case in job.results["cases"] if case["status"] == "passed"}
    assert passed >= {case["suite"] for case in job.results["cases"]} - LACKING - lacking, job
    assert not any("float8" in case["id"] for case in job.results["cases"] if case["status"] == "passed")
    mixed = [case for case in job.results["cases"] if case["suite"] in ("comm", "group", "streams", "stress")]
    assert not [case["id"] for case in mixed if case.get("reason", "").startswith("HCCL has no gather")]


def test_the_verdict_names_hccl_if_the_default_backend_leaves_it_out(shell):
    job = shell.mpirun(1, DTEST, *ONE_CASE, backend="auto", env=LAYERS["hccl"])
    assert job.code == 0 and "Only --backend hccl tests hccl" in job.out.splitlines()[-1], job


@pytest.mark.parametrize("backend", LAYERS)
def test_a_wrong_sum_names_its_rank(shell, backend):
    arguments = ["--case", "allreduce/exact/dtype=float32,op=sum,count=1021,ranks=3"]
    job = run(shell, backend, 3, *arguments, env={"STANDIN_FAULT": "drop_rank,rank=1"})
    assert job.code == 1 and "the contribution of rank 1" in job.failures[0]["message"], job


def test_the_kernels_are_built_for_an_amd_gpu():
    image = DTEST.read_bytes()
    assert b"amdgcn-amd-amdhsa--gfx90a" in image and b"dtest_verify_packs.kd" in image


def test_hccl_gets_its_own_options_and_the_rerun_line_has_them(shell):
    options = "hccl_buffer_size=400,group_name=tp,hccl_op_expansion_mode=2"
    options += ",qos_traffic_class=132,qos_service_level=3"
    arguments = ["--suite", "comm", "--level", "smoke", "--comm-option", options]
    job = run(shell, "hccl", 2, *arguments, env={"HCCL_LAYER_LOG": 1})
    made = re.findall(r"hccl: name tp_\d+_\d+, (.*)", job.err)
    assert job.code == 0 and set(made) == {"buffer 400, class 132, level 3, expansion 2"}, job
    job = run(
        shell, "hccl", 2, *ONE_CASE, "--comm-option", options, env={"STANDIN_FAULT": "drop_rank,rank=1"}
    )
    assert all(option in job.failures[0]["rerun"] for option in options.split(",")), job


@pytest.mark.parametrize(
    ("backend", "option", "words"),
    [
        ("hccl", "qos_service_level=8", "qos_service_level must be between 0 and 7"),
        ("hccl", "qos_traffic_class=3", "--comm-option: qos_traffic_class must be a multiple of 4"),
        ("hccl", "hccl_buffer_size=big", "hccl_buffer_size must be an integer"),
        ("hccl", "hccl_bufer_size=1", "did you mean 'hccl_buffer_size'"),
        ("hccl", "min_ctas=2", "min_ctas would have no effect on HCCL"),
        ("rccl", "cga_cluster_size=2", "cga_cluster_size would have no effect on RCCL"),
        ("rccl", "group_name=tp", "group_name would have no effect on RCCL"),
    ],
)
def test_a_bad_option_is_refused_by_name(shell, backend, option, words):
    assert_refused(run(shell, backend, 1, *ONE_CASE, "--comm-option", option), words)


def test_a_stuck_call_of_hccl_ends_the_run_as_a_hang(shell):
    job = run(shell, "hccl", 3, "--suite", "ungated", "--timeout", 3, program=FAULTS, env=fault("throw", 1))
    assert job.code == 3 and "hang" in {failure["kind"] for failure in job.failures}, job


@pytest.mark.parametrize("backend", LAYERS)
def test_ci_gpu_takes_the_stand_in_only_as_a_rehearsal(shell, backend):
    command = [ROOT / "ci/gpu", "--backend", backend, "--devices", 2, "--build", BUILD, "--quick"]
    job = shell.run(*command, env=LAYERS[backend])
    assert job.code == 2 and "NOTHING WAS TESTED" in job.out, job
    job = shell.run(*command, "--rehearse", env=LAYERS[backend])
    assert job.code == 0 and "REHEARSAL" in job.out and re.search(r"ok +bench", job.out), job
