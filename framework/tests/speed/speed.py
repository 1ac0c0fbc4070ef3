"""Prints each of dtest's figures beside its baseline from the same run. ci/speed builds what it needs.

Whole commands take turns with their baseline, so that drift favours neither. The replay of `suite` makes the
suite's MPI calls and gates on zeroed buffers, with no data, check or report. In `start`, dtest can beat the
empty program, because it lets ranks that wait in MPI_Init nap for longer. `scale` drives the real
coordinator and reporters with simulated ranks.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
ON_MPI = ["--backend", "mpi"]
RESULTS = ["--results", "results"]


class Bench:
    def __init__(self, build, folder):
        self.dtest = build / "dtest"
        self.programs = build / "tests/speed"
        self.standin = build / "standin"
        self.folder = folder
        self.missed = []

    def row(self, name, value, baseline="", ratio="", target="-", met=True):
        print(
            f"{name:<66} {value:>13} {baseline:>13} {ratio:>8}  {target}{'' if met else '  MISSED'}",
            flush=True,
        )
        self.missed += [] if met else [name]

    def at_most(self, name, value, baseline, most, unit="s"):
        ratio = value / baseline
        self.row(
            name, f"{value:.3f} {unit}", f"{baseline:.3f} {unit}", f"{ratio:.2f}", f"<= {most}", ratio <= most
        )

    def run(self, *command, ranks=0, **variables):
        start = [*MPIRUN, "-np", ranks] if ranks else []
        words = [str(word) for word in (*start, *command)]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(
            words, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=3600
        )
        if done.returncode != 0:
            sys.exit(f"{' '.join(words)} gave {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done

    def in_turns(self, turns, ranks, *jobs):
        """The median seconds of each (command, variables)."""
        times = [[] for _ in jobs]
        for _ in range(turns):
            for own, (command, variables) in zip(times, jobs, strict=True):
                start = time.perf_counter()
                self.run(*command, ranks=ranks, **variables)
                own.append(time.perf_counter() - start)
        return [statistics.median(own) for own in times]

    def relay(self, program):
        """Such a program prints a name, a value, a baseline, a ratio and a target on each line."""
        for line in self.run(self.programs / program).stdout.splitlines():
            name, value, baseline, ratio, target = line.split("\t")
            bound = re.fullmatch(r"([<>])= ?([\d.]+)", target)
            met = bound is None or (float(ratio) - float(bound[2])) * (1 if bound[1] == ">" else -1) >= 0
            self.row(name, value, baseline, ratio, target, met)

    def oracle(self):
        self.relay("oracle_speed")
        self.row("fill and verify on a GPU: ci/gpu measures it", "not run")

    def start(self):
        empty = ([self.programs / "empty"], {})
        trivial = [self.programs / "trivial", *ON_MPI]
        for ranks, turns in ((8, 15), (64, 5)):
            one, bare = self.in_turns(turns, ranks, (trivial, {"TRIVIAL_TESTS": 1}), empty)
            self.at_most(f"one trivial case, {ranks} ranks / an empty MPI program", one, bare, 1.15)
        many, bare = self.in_turns(15, 8, (trivial + RESULTS, {"TRIVIAL_TESTS": 2000}), empty)
        self.at_most("2,000 trivial tests, 8 ranks, --results / an empty MPI program", many, bare, 1.6)

    def suite(self):
        suite = [self.dtest, *ON_MPI, "--suite", "allreduce"]
        self.run(*suite, *RESULTS, ranks=8)
        cases = json.loads((self.folder / "results/results.json").read_text())["cases"]
        ids = [case["id"] for case in cases if case["status"] != "skipped" and ",op=" in case["id"]]
        (self.folder / "ids").write_text("".join(f"{name}\n" for name in ids))
        matrix = [*suite, "--case", "*,op=*"]
        jobs = [suite, matrix, [self.programs / "replay", "ids"], [self.programs / "empty"]]
        own, of_matrix, replay, bare = self.in_turns(3, 8, *((job, {}) for job in jobs))
        self.at_most(
            f"allreduce's matrix, 8 ranks, {len(ids):,} cases / their bare replay", of_matrix, replay, 1.75
        )
        self.at_most("--suite allreduce, 8 ranks / an empty MPI program", own, bare, 20)
        timed = ["/usr/bin/time", "-o", "usage", "-f", "%e %M"]
        self.run(*timed, *MPIRUN, "-np", 8, self.dtest, *ON_MPI)
        seconds, kibibytes = map(float, (self.folder / "usage").read_text().split())
        self.row("the default run, 8 ranks", f"{seconds:.0f} s", target="<= 120 s", met=seconds <= 120)
        peak = kibibytes / 1024
        self.row("the same: its largest rank", f"{peak:.0f} MiB", target="<= 768 MiB", met=peak <= 768)

    def harness(self):
        text = self.run(self.programs / "bench_overhead", *ON_MPI, ranks=2).stdout
        for size, bare, added in (
            map(float, row) for row in re.findall(r"^overhead (\S+) (\S+) (\S+)", text, re.M)
        ):
            name = f"dtest bench, {size:,.0f} bytes / a bare MPI loop"
            if size > 8:
                self.at_most(name, bare + added, bare, 1.03, "us")
            else:
                self.row(
                    name,
                    f"{bare + added:.3f} us",
                    f"{bare:.3f} us",
                    f"{added:+.3f}",
                    "<= +0.2 us",
                    added <= 0.2,
                )

    def monitor(self):
        text = self.run(self.programs / "monitor_speed", *ON_MPI, ranks=1).stdout
        plain, *added = map(float, re.search(r"^monitor (.*)", text, re.M)[1].split())
        for how, cost, most in zip(
            ("off", "with a callback", "with a list"), added, (20, 1000, 1000), strict=True
        ):
            name = f"a call with the monitor {how} / without"
            self.row(
                name,
                f"{plain + cost:.0f} ns",
                f"{plain:.0f} ns",
                f"{cost:+.0f}",
                f"<= +{most} ns",
                cost <= most,
            )

    def nccl(self):
        if not self.standin.exists():
            return self.row("communicators and waits on the stand-in", "no CUDA")
        preload = [f"LD_PRELOAD={self.programs / 'libcount_waits.so'}"]
        # So little memory cuts the ladder short, and skips the one communicator for registered buffers.
        env = {"LD_LIBRARY_PATH": self.standin, "STANDIN_KERNEL_ELEMENTS": 0, "STANDIN_MEMORY": 30 << 20}
        for name, options, most in (("main job", ["--suite", "allreduce"], 10), ("default run", [], 40)):
            run = [self.dtest, *RESULTS, *options]
            done = self.run("env", f"STANDIN_LOG={name}", *preload, *run, ":", "-np", 7, *run, ranks=1, **env)
            made = (self.folder / name).read_text().count("communicator ")
            self.row(
                f"stand-in, {name}, 8 ranks: communicators of rank 0",
                f"{made}",
                target=f"<= {most}",
                met=made <= most,
            )
        summary = json.loads((self.folder / "results/results.json").read_text())["summary"]
        cases = summary["passed"] + summary["known"]
        for what, count in zip(
            ("stream", "device"), re.search(r"waits (\d+) (\d+)", done.stderr).groups(), strict=True
        ):
            self.row(
                f"the same: waits for the {what} on rank 0, and for each case",
                count,
                "",
                f"{int(count) / cases:.2f}",
            )

    def usage(self, *command, **variables):
        """Seconds and peak MiB of rank 0, with a second rank."""
        timed = ["/usr/bin/time", "-o", "usage", "-f", "%e %M"]
        self.run(*timed, *command, ":", "-np", 1, *command, ranks=1, **variables)
        seconds, kibibytes = (self.folder / "usage").read_text().split()
        return float(seconds), float(kibibytes) / 1024

    def scale(self):
        self.relay("scale")
        sweep = [self.programs / "trivial", *ON_MPI, *RESULTS, "--case", "sweep"]
        few, many = (self.usage(*sweep, TRIVIAL_POINTS=cases) for cases in (100_000, 1_000_000))
        self.at_most("1,000,000 cases / 100,000: time", many[0], few[0], 11)
        self.at_most("1,000,000 cases / 100,000: memory of rank 0", many[1], few[1], 11, "MiB")

    def ranks(self):
        smoke = [self.dtest, *ON_MPI, "--suite", "allreduce", "--level", "smoke", "--timeout", 600]
        own, bare = self.in_turns(1, 128, (smoke, {}), ([self.programs / "empty"], {}))
        self.row(
            "allreduce at smoke, 128 ranks / an empty MPI program",
            f"{own:.1f} s",
            f"{bare:.1f} s",
            f"{own / bare:.2f}",
        )

    def soak(self):
        def long_and_short(*options):
            soak = [self.dtest, *ON_MPI, *RESULTS, "--level", "smoke", *options, "--duration"]
            return [self.usage(*soak, duration)[1] for duration in ("10m", "30s")]

        self.at_most("--duration 10m / 30s: memory of rank 0", *long_and_short(), 1.1, "MiB")
        long, short = long_and_short("--exclude", "stress")
        self.row("the same without stress", f"{long:.3f} MiB", f"{short:.3f} MiB", f"{long / short:.2f}")


USUAL = ["oracle", "start", "suite", "harness", "monitor", "scale"]
SLOW = ["nccl", "ranks", "soak"]


def main():
    parser = argparse.ArgumentParser(prog="ci/speed", description="Exit code 1 if a target is missed.")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", help=f"{' '.join(USUAL)} (the default), {' '.join(SLOW)}, or all")
    arguments = parser.parse_args()
    parts = USUAL + SLOW if arguments.parts == ["all"] else arguments.parts or USUAL
    for part in set(parts) - set(USUAL + SLOW):
        parser.error(f"there is no part '{part}'")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), Path(folder))
        bench.row("work / baseline", "value", "baseline", "ratio", "target")
        for part in parts:
            getattr(bench, part)()
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
