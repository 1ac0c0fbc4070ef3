"""launch/setup on make-believe machines. PATH holds only stubs and a few harmless tools, so nothing is
ever installed for real."""

import shutil
import subprocess
from pathlib import Path

import pytest

LAUNCH = Path(__file__).resolve().parents[3] / "launch"

OPEN_MPI = {"libopenmpi-dev", "openmpi-bin", "openssh-client"}
BUILD = OPEN_MPI | {
    "g++",
    "cmake",
    "ninja-build",
    "doctest-dev",
    "libboost-program-options-dev",
    "libboost-stacktrace-dev",
    "libfmt-dev",
    "nlohmann-json3-dev",
    "libpugixml-dev",
    "libgloo-dev",
}
TEST = BUILD | {
    "ccache",
    "librapidcheck-dev",
    "libgtest-dev",
    "python3-pytest",
    "python3-yaml",
    "libxml2-utils",
    "procps",
}
TEST |= {"git", "dpkg-dev", "file", "time", "chromium"}
LINT = TEST | {"clang-format-19", "clang-tidy-22", "shellcheck", "mypy", "python3-venv"}

DPKG_QUERY = """
if [[ $1 == --search ]]; then [[ $MPICC_OWNER ]] && echo "$MPICC_OWNER: $2"; exit; fi
if [[ " $INSTALLED " == *" ${!#} "* ]]; then echo installed; else echo not-installed; fi
"""

# `python3 -m venv --clear DIR` makes a python whose `-m pip install ... ruff==V` makes a ruff of version V.
PYTHON = r"""
if [[ $2 == venv ]]; then mkdir -p "$4/bin" && cp "$0" "$4/bin/python"; exit; fi
pin=${!#}
cp "$0" "${0%/*}/ruff"
printf '#!/bin/sh\necho ruff %s\n' "${pin#ruff==}" >"${0%/*}/ruff"
"""


class Machine:
    """A bare Debian 12 container, entered as root, with a copy of the scripts."""

    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "bin"
        self.log = folder / "calls"
        self.installed = set()
        self.bin.mkdir()
        self.log.touch()
        shutil.copytree(LAUNCH, folder / "my checkout" / "launch")
        for tool in ("bash", "cat", "cp", "dirname", "env", "mkdir", "readlink"):
            (self.bin / tool).symlink_to(shutil.which(tool))
        self.system("debian", "12")
        self.stub("id", "echo 0")
        self.stub("apt-get", 'echo "apt-get speaks"; echo "apt-get speaks" >&2')
        self.stub("dpkg-query", DPKG_QUERY)
        self.stub("python3", PYTHON)

    def system(self, name, version):
        (self.folder / "os-release").write_text(f'ID={name}\nVERSION_ID="{version}"\n')

    def stub(self, name, body=""):
        path = self.bin / name
        path.write_text(f'#!/usr/bin/env bash\necho "{name} $*" >>"$CALLS"\n{body}\n')
        path.chmod(0o755)

    def programs(self, *names):
        for name in names:
            self.stub(name)

    def setup(self, *arguments, **variables):
        environment = {
            "PATH": str(self.bin),
            "CALLS": str(self.log),
            "INSTALLED": " ".join(self.installed),
            "DTEST_OS_RELEASE": str(self.folder / "os-release"),
        }
        return subprocess.run(
            [self.folder / "my checkout" / "launch" / "setup", *arguments],
            env=environment | variables,
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def calls(self, program):
        lines = (line.split() for line in self.log.read_text().splitlines())
        return [words[1:] for words in lines if words[0] == program]

    def requested(self):
        """The packages that apt-get was asked to install."""
        tails = (call[call.index("install") + 1 :] for call in self.calls("apt-get") if "install" in call)
        return {word for tail in tails for word in tail if not word.startswith("-")}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("system", [("debian", "12"), ("ubuntu", "24.04")], ids=" ".join)
@pytest.mark.parametrize(("arguments", "packages"), [([], BUILD), (["test"], TEST), (["lint"], LINT)])
def test_a_bare_container_gets_exactly_what_the_job_needs(machine, system, arguments, packages):
    machine.system(*system)
    assert machine.setup(*arguments).returncode == 0
    assert machine.requested() == packages
    assert "update" in machine.calls("apt-get")[0]


def test_it_names_the_packages_and_the_opt_out_first_and_keeps_stdout_clean(machine):
    machine.installed = BUILD - {"libfmt-dev"}
    result = machine.setup()
    announcement = result.stderr.partition("apt-get speaks")[0]
    assert "libfmt-dev" in announcement
    assert "--no-install" in announcement
    assert result.stdout == ""
    assert machine.requested() == {"libfmt-dev"}


def test_it_is_silent_and_offline_when_nothing_is_missing(machine):
    machine.installed = BUILD
    result = machine.setup()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert machine.calls("apt-get") == []


@pytest.mark.parametrize(
    ("arguments", "variables"), [(["--no-install"], {}), ([], {"DTEST_NO_INSTALL": "1"})]
)
def test_the_opt_out_fails_only_when_something_is_missing(machine, arguments, variables):
    machine.installed = BUILD
    assert machine.setup(*arguments, **variables).returncode == 0
    machine.installed = BUILD - {"doctest-dev"}
    result = machine.setup(*arguments, **variables)
    assert result.returncode == 2
    assert "doctest-dev" in result.stderr
    assert machine.calls("apt-get") == []


def test_an_ordinary_user_goes_through_sudo(machine):
    machine.stub("id", "echo 1000")
    machine.stub("sudo", 'exec "$@"')
    assert machine.setup().returncode == 0
    assert machine.requested() == BUILD
    assert len(machine.calls("sudo")) == len(machine.calls("apt-get"))


def test_a_user_without_sudo_gets_the_command_for_root(machine):
    machine.stub("id", "echo 1000")
    result = machine.setup()
    assert result.returncode == 2
    assert "apt-get install" in result.stderr
    assert machine.calls("apt-get") == []


def test_a_failed_update_is_not_fatal_but_a_failed_install_is(machine):
    machine.stub("apt-get", '[[ " $* " != *" update "* ]]')
    assert machine.setup().returncode == 0
    machine.stub("apt-get", "exit 100")
    result = machine.setup()
    assert result.returncode == 2
    assert "could not install" in result.stderr


def test_gloo_is_installed_when_it_alone_is_missing(machine):
    machine.installed = BUILD - {"libgloo-dev"}
    assert machine.setup().returncode == 0
    assert machine.requested() == {"libgloo-dev"}


def test_where_apt_lacks_gloo_the_rest_is_installed_and_gloo_is_tried_once(machine):
    machine.stub("apt-get", '[[ " $* " != *" libgloo-dev "* ]]')
    result = machine.setup()
    assert result.returncode == 0
    assert "without the optional libgloo-dev" in result.stderr
    assert machine.requested() == BUILD
    assert sum("update" in call for call in machine.calls("apt-get")) == 1
    machine.installed = BUILD - {"libgloo-dev"}
    machine.log.write_text("")
    assert machine.setup().returncode == 0
    assert machine.calls("apt-get") == []


@pytest.mark.parametrize(("arguments", "user"), [(["--no-install"], 0), ([], 1000)])
def test_gloo_is_only_named_where_nothing_may_be_installed(machine, arguments, user):
    machine.installed = BUILD - {"libgloo-dev"}
    machine.stub("id", f"echo {user}")
    result = machine.setup(*arguments)
    assert result.returncode == 0
    assert "libgloo-dev" in result.stderr
    assert machine.calls("apt-get") == []


def test_the_users_own_mpi_and_tools_are_kept(machine):
    machine.programs("mpicc", "mpirun", "cmake")
    assert machine.setup().returncode == 0
    assert machine.requested() == BUILD - OPEN_MPI - {"cmake"}


def test_the_users_own_open_mpi_still_gets_a_remote_shell(machine):
    machine.programs("mpicc", "mpirun", "ompi_info")
    assert machine.setup().returncode == 0
    assert machine.requested() & OPEN_MPI == {"openssh-client"}


def test_the_distributions_mpicc_does_not_stand_in_for_the_headers(machine):
    machine.installed = BUILD - {"libopenmpi-dev"}
    machine.programs("mpicc", "mpirun")
    assert machine.setup(MPICC_OWNER="openmpi-bin").returncode == 0
    assert machine.requested() == {"libopenmpi-dev"}


@pytest.mark.parametrize("system", [("fedora", "40"), ("ubuntu", "22.04")], ids=" ".join)
def test_other_systems_are_told_the_packages_and_carry_on_if_the_tools_are_there(machine, system):
    machine.system(*system)
    machine.programs("g++", "cmake", "mpicc", "mpirun")
    result = machine.setup()
    assert result.returncode == 2
    assert "not on PATH: ninja" in result.stderr
    machine.programs("ninja")
    result = machine.setup()
    assert result.returncode == 0
    assert "libpugixml-dev" in result.stderr
    assert machine.calls("apt-get") == []


def test_ruff_is_installed_once_and_never_against_the_opt_out(machine):
    machine.installed = LINT
    result = machine.setup("lint", "--no-install")
    assert result.returncode == 2
    assert "ruff" in result.stderr
    assert machine.calls("python3") == []
    assert machine.setup("lint").returncode == 0
    assert machine.setup("lint", "--no-install").returncode == 0


def test_actionlint_is_pinned_and_never_installed_against_the_opt_out(machine):
    machine.installed = LINT
    assert "without actionlint" in machine.setup("lint").stderr
    machine.stub("micromamba")
    assert machine.setup("lint", "--no-install").returncode == 2
    assert machine.calls("micromamba") == []
    assert machine.setup("lint").returncode == 0
    assert machine.calls("micromamba")[0][-1].startswith("actionlint=")


def test_an_unknown_argument_is_refused_before_anything_is_installed(machine):
    result = machine.setup("build", "tests")
    assert result.returncode == 2
    assert "'tests'" in result.stderr
    assert machine.calls("apt-get") == []
