"""report.html in a real browser, and samples.csv."""

import csv
import json
import re
import statistics

import journals
import pytest
from browser import CHROMIUM, Browser
from harness import DATA, DTEST, FAULTY_MPI, LOST_CHECKS, MPIRUN
from journals import PASSED, SIZES, bench_id, failed, timed

HOSTILE = [
    "</script><script>document.title='taken'</script>",
    "<!--<script>",
    "line\u2028and\u2029paragraph",
    "=cmd|' /C calc'!A0",
    '"><img src=x onerror=alert(1)>&amp;',
    "{{slot data}} @script@ \\u003c",
    "__proto__",
    "größe 𝛑",
    "größer 𝛒",
]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs Chromium, such as Debian's package chromium")
    with Browser(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.complaints == []


def report(shell, cases, **options):
    journals.write(shell.folder / "results", cases, **options)
    job = shell.run(DTEST, "report", "results")
    assert job.err == "", job
    return shell.folder / "results/report.html"


def section_names(page):
    assert page.texts(".broken") == []
    return page.each("section", "e.id")


def test_real_wrong_data_is_drawn_where_it_is(shell, page):
    aim = {"COLLECTIVE": "allgather", "RANK": 2, "SIDE": "sender"}
    env = FAULTY_MPI | {"FAULTY_MPI": "flip"} | {f"FAULTY_MPI_{name}": value for name, value in aim.items()}
    case = "allgather/exact/dtype=int32,count=1000,ranks=4"
    job = shell.mpirun(4, DTEST, "--case", case, env=env)
    [failure] = job.failures
    assert failure["damage"] == [
        {"rank": rank, "count": 4000, "first": 2000, "last": 2999, "wrong": 1000, "map": "#"}
        for rank in failure["seen_by"]
    ]
    path = job.results_folder / "report.html"
    written = path.read_bytes()
    assert shell.run(DTEST, "report", "results").code == 1 and path.read_bytes() == written

    page.open(path)
    assert section_names(page) == ["failures", "cases", "setup"]
    assert page.texts("#failures pre") == [failure["message"]]
    assert page.texts("#failures code") == [failure["rerun"]]
    assert page.texts(".damage .culprit")[0].startswith("rank 2 (culprit)")
    extent = "[e.x.baseVal.value, e.width.baseVal.value]"
    left, width = page.each(".damage .right", extent)[0]
    assert page.each(".damage .wrong", extent) == [[left + width / 2, width / 4]] * len(failure["seen_by"])


def test_the_picture_says_what_it_left_out(shell, page):
    case = "allreduce/exact/count=1000000,ranks=4096"
    where = {"count": 10**6, "first": 0, "last": 79999, "wrong": 30000, "map": "#4.?c..#"}
    damage = [{"rank": rank} | where for rank in range(16)]
    page.open(report(shell, [(case, failed(case, seen_by=list(range(4000)), damage=damage))], ranks=4096))
    assert page.texts(".damage .wrong title")[:5] == [
        "elements 0..9999: all wrong",
        "elements 10000..19999: some wrong, at most 4/8",
        "elements 20000..29999: none wrong",
        "elements 30000..39999: none wrong in a sample",
        "elements 40000..49999: some wrong, at most 3/8 in a sample",
    ]
    assert page.count(".damage .hatch") == 2 * 16
    [text] = page.texts("#failures")
    for words in (
        "ranks 16-3999wrong too",
        "ranks 4000-4095reported nothing",
        "16 of the 4,000",
        "only a sample",
    ):
        assert words in text


def test_the_verdict_and_failures_need_no_script(shell, page):
    cases = [(each, failed(each) if "int8" in each else PASSED) for each in journals.sweep(80)]
    page.open(report(shell, cases, notice="NCCL was NOT tested"), scripts=False)
    assert section_names(page) == []
    [text] = page.each("body", "e.innerText")
    assert text.startswith("FAILED 64 passed, 16 failed")
    for words in (
        "NCCL was NOT tested",
        "15 more cases fail alike: all have dtype int8",
        f"--case {cases[0][0]}",
    ):
        assert words in text


def test_a_run_that_is_not_whole_is_no_pass(shell):
    def verdict(cases, **options):
        return re.search("<title>(.*) · ", report(shell, cases, **options).read_text())[1]

    assert verdict([("a/b", PASSED)]) == "PASSED"
    assert verdict([("a/b", PASSED), ("a/c", None)]) == "CUT SHORT"
    assert verdict([("a/b", {"status": "skipped", "reason": "no GPU"})]) == "NOTHING RAN"
    assert verdict([("a/b", PASSED)], sections={"comparison": journals.comparison()}) == "SLOWER"
    assert verdict([("a/b", PASSED)], sections={"locate": journals.located(16, 5)}) == "FAILED"


def test_a_stored_journal_with_a_crash(shell, page):
    (shell.folder / "results").mkdir()
    (shell.folder / "results/journal.jsonl").write_bytes((DATA / "journal-format-1.jsonl").read_bytes())
    assert shell.run(DTEST, "report", "results").code == 1
    page.open(shell.folder / "results/report.html", dark=True)
    assert section_names(page) == ["failures", "map", "cases", "setup"]
    assert "stack of rank 2" in page.texts("#failures pre")[0]
    assert page.each("body", "getComputedStyle(e).backgroundColor") == ["rgb(17, 20, 25)"]


def test_two_failures_of_one_stage_both_show(shell, page):
    path = report(shell, [("a/b", PASSED)])
    with (path.parent / "journal.jsonl").open("a") as journal:
        for kind in ("hang", "crash"):
            incident = {"type": "incident", "stage": "start-up"} | failed("", kind=kind, message=f"a {kind}")
            print(json.dumps(incident), file=journal)
    assert shell.run(DTEST, "report", "results").code == 1
    assert page.open(path).texts("#failures pre") == ["a hang", "a crash"]


def test_the_map_finds_the_axes_that_fail_and_leads_to_the_cases(shell, page):
    def is_bad(case):
        return "op=max" in case and case.endswith(("ranks=3", "ranks=4"))

    cases = [(each, failed(each) if is_bad(each) else PASSED) for each in journals.sweep(400)]
    cases[0] = (cases[0][0], failed(cases[0][0]))
    page.open(report(shell, cases))
    assert page.each("#map select", "e.value") == ["everything (101 failed)", "op", "ranks"]
    assert page.texts("table.map button") == ["1", "✓", "✓", "✓", "✓", "✓", "✕", "✕"]
    page.click("table.map .partly")
    assert page.texts("#cases th")[1] == "50 cases" and page.texts("#cases .id")[0] == cases[0][0]
    page.enter("#cases input", "FLOAT64 count=7")
    assert page.texts("#cases .id") == ["allreduce/exact/dtype=float64,op=sum,count=7,ranks=1"]
    page.enter("#map [name=rows]", "dtype")
    assert page.texts("table.map tbody th") == ["int8", "int32", "float16", "float32", "float64"]


def test_text_stays_text(shell, page):
    cases = [
        (f"{text}/x/{text}=1", failed("x", message=text, site=text, rerun=text), text, text)
        for text in HOSTILE
    ]
    cases += [(text, timed(8, 1), text, "timed") for text in HOSTILE]
    everything = " ".join(HOSTILE)
    sections = {
        "locate": journals.located(16, 5) | {"verdict": everything, "evidence": HOSTILE},
        "comparison": journals.comparison() | {"method": everything, "only_old": HOSTILE},
    }
    info = {"notice": everything, "backend": everything, "variables": dict.fromkeys(HOSTILE, everything)}
    path = report(shell, cases, sections=sections, **info)

    page.open(path, scripts=False)
    assert page.texts("#plain pre") == [f"{text}\nrerun: {text}" for text in HOSTILE]
    assert page.count("script") == 4 and page.count("img") == 0
    page.open(path)
    assert len(section_names(page)) == 7
    page.click("#failures > .more")
    assert page.texts("#failures pre") == page.texts("#failures code") == page.texts("#locate .id") == HOSTILE
    assert page.texts("#cases .id") == [case[0] for case in cases]
    assert page.texts("header .notice") == [everything] and everything in page.texts("header .sentence")
    assert page.count("script") == 4 and page.count("img") == 0 and page.texts("title")[0] == "FAILED · dtest"


def test_the_policy_refuses_what_the_page_does_not_bring(shell, chromium):
    path = report(shell, [("a/b", PASSED)])
    path.write_text(path.read_text().replace("<main>", "<main><script>window.taken = 1</script>"))
    chromium.open(path)
    assert chromium.evaluate("window.taken") is None and chromium.count("#cases") == 1
    assert "Content Security Policy" in str(chromium.complaints)


@pytest.mark.parametrize(
    "odd", [None, 7, {"cases": [None], "findings": 3}, {"findings": [], "links": [[0, -1]]}]
)
def test_an_odd_section_breaks_nothing_else(shell, page, odd):
    page.open(report(shell, [("a/b", failed("a/b"))], sections={"comparison": odd, "locate": odd}))
    assert page.each(".broken", "e.parentNode.id") == ([] if odd is None else ["locate", "comparison"])
    assert page.texts("#failures pre") == ["a flipped bit in a/b"] and page.texts("#cases .id") == ["a/b"]


def test_benchmarks_give_curves_and_their_caveats(shell, page):
    cases = [(bench_id(size), timed(size, 5 + size / 4e3)) for size in SIZES]
    cases += [(bench_id(size, "int32"), timed(size, 9, checked=False, covered=size > 8)) for size in SIZES]
    cases[4] = (cases[4][0], failed(cases[4][0]) | {"timing": {"bytes": SIZES[4]}})
    page.open(report(shell, cases, command="bench"))
    assert section_names(page) == ["failures", "benchmarks", "map", "cases", "setup"]
    assert page.texts("header .notice") == [
        "Checking was off for 12 of 24 timed cases: wrong results would have gone unnoticed.",
        "No correctness suite covers 1 of 24 timed cases.",
    ]
    assert page.texts("#benchmarks .legend > span") == ["dtype=float32", "dtype=int32"]
    # The failed case has no point, and parts its line.
    assert page.count("#benchmarks figure .marker") == 2 * 23
    assert page.each("#benchmarks figure .curve", "e.getAttribute('d').split('M').length - 1") == [2, 1, 2, 1]
    assert page.each("#benchmarks .whisker", "e.getAttribute('d').split('V').length - 1") == [11, 12, 11, 12]
    page.unfold("#benchmarks .card details")
    median = statistics.median(cases[0][1]["timing"]["launches"][0])
    assert page.texts("#benchmarks .card td")[:3] == ["dtype=float32", "8 B", f"{median:.3g}"]
    page.unfold("#benchmarks > details:last-child")
    assert page.texts("#benchmarks td.id") == [bench_id(8, "int32")]
    page.enter("#benchmarks [name=dtype]", "int32")
    assert page.count("#benchmarks figure .marker") == 2 * 12


def test_a_real_benchmark_gives_its_figures_and_samples(shell, page):
    options = [
        "--backend",
        "mpi",
        "--results",
        "results",
        "--suite",
        "allreduce",
        "-b",
        1024,
        "-e",
        4096,
        "-f",
        2,
    ]
    job = shell.run(MPIRUN, "-np", 2, DTEST, "bench", *options)
    assert job.code == 0, job
    timings = {case["id"]: case["timing"] for case in job.results["cases"]}
    with (job.results_folder / "samples.csv").open(newline="") as file:
        samples = [(row["id"], float(row["microseconds"])) for row in csv.DictReader(file)]
    assert samples == [(name, time) for name, timing in timings.items() for time in timing["launches"][0]]
    page.open(job.results_folder / "report.html")
    assert section_names(page)[0] == "benchmarks" and len(timings) >= 3
    shown = [
        re.match(r"(.*)\n.*: (\S+) µs", text).groups() for text in page.texts("#benchmarks figure title")
    ]
    medians = {name: timing["median_us"] for name, timing in timings.items()}
    assert {name: float(text.replace(",", "")) for name, text in shown} == pytest.approx(medians, rel=0.01)


def test_scaling_gives_efficiency(shell, page):
    cases = [
        (bench_id(4096 // ranks, ranks=ranks) + ",problem=4096", timed(4096 // ranks, 0, launches=[[time]]))
        for ranks, time in ((1, 1), (2, 40), (4, 25), (8, 20))
    ]
    page.open(report(shell, cases, ranks=8, command="bench", settings={"scaling": "strong"}))
    assert section_names(page)[0] == "scaling"
    efficiencies = [text.split("efficiency ")[1] for text in page.texts("#scaling figure:first-child title")]
    assert efficiencies == ["100%", "80%", "50%"]


def test_a_comparison_puts_the_regression_first(shell, page):
    page.open(
        report(shell, [("a/b", PASSED)], command="compare", sections={"comparison": journals.comparison()})
    )
    assert section_names(page)[0] == "comparison"
    assert page.texts("header .sentence") == ["1 of 12 cases is slower"]
    first = ["slower", bench_id(128), "128 B", "5.03", "10.1", "2.00×", "1.86–2.16", "0.00020"]
    assert page.texts("#comparison tbody td")[:8] == first
    assert page.count("#comparison .ring") == 1
    assert page.texts("#comparison tbody td")[-3:] == ["NCCL_ALGO", "not set", "Tree"]


def test_the_heat_map_of_4096_ranks_zooms_to_one_link(shell, page):
    sections = {"locate": journals.located(4096, 3000)}
    page.open(report(shell, [("locate/pairs", PASSED)], ranks=4096, command="locate", sections=sections))
    assert section_names(page)[0] == "locate" and page.count("*") < 5000
    assert page.texts("#locate code") == ["--exclude='node[1-2]'"]
    assert page.texts(".heat .hung title") == [
        "ranks 0-63 → ranks 0-63: 382 good, 1 slow, 1 hung, at least 0.9 GB/s"
    ]
    assert page.count(".heat .wrong") == 7
    page.click(".heat .wrong")
    assert page.texts(".heat .wrong title") == [
        f"rank 3000 (node375) → rank {peer} (node{peer // 8}): wrong"
        for peer in (3001, 3002, 3004, 2992, 2984, 2968)
    ]


def test_100000_failing_cases_make_a_small_page(shell, page):
    cases = [(each, failed(each)) for each in journals.sweep(100_000)]
    path = report(shell, cases)
    assert path.stat().st_size < 8e6
    page.open(path)
    assert section_names(page) == ["failures", "map", "cases", "setup"] and page.count("*") < 10_000
    assert "99999 more cases fail alike" in page.texts("#failures")[0]
    page.enter("#cases input", cases[-1][0])
    page.unfold("#cases details")
    assert page.texts("#cases code") == [cases[-1][1]["failures"][0]["rerun"]]
    assert "results.json" in page.texts("#cases details")[0]


def test_a_passing_case_takes_a_few_bytes(shell):
    small, large = (
        report(shell, [(each, PASSED) for each in journals.sweep(n)]).stat().st_size for n in (40, 2040)
    )
    assert 0 < large - small < 2000 * 30


def test_samples_hold_every_trial_and_no_formula(shell):
    names = [*HOSTILE, "+1", "-1", "@SUM(A1)", " =1", "\t=1", "＝1", 'a";=1', "a\r\n=1"]
    launches = [[0.1 + 0.2, 1e-7], [123456.789]]
    report(shell, [(name, timed(8, 0, launches=launches, calls=20), "a", "b") for name in names])
    path = shell.folder / "results/samples.csv"
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["launch"], row["trial"], float(row["microseconds"])) for row in rows] == [
        ("1", "1", 0.1 + 0.2),
        ("1", "2", 1e-7),
        ("2", "1", 123456.789),
    ] * len(names)
    assert [row["id"].removeprefix("'") for row in rows[::3]][: len(HOSTILE)] == HOSTILE
    assert {(row["status"], row["checked"], row["bytes"], row["calls"]) for row in rows} == {
        ("passed", "true", "8", "20")
    }
    for separator in ",;\t":
        with path.open(newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]


def test_no_report_of_an_earlier_run_stays(shell):
    results = shell.folder / "results"
    report(shell, [("a/b", timed(8, 1))])
    assert (results / "samples.csv").exists()
    report(shell, [("a/b", PASSED)])
    assert not (results / "samples.csv").exists()

    # junit.xml tells that the reports are whole, and none of the old ones may pass for this run's.
    report(shell, [("a/b", timed(8, 1))])
    job = shell.mpirun(1, LOST_CHECKS, "--suite", "disk", env={"MOST_BYTES": 20000})
    assert job.code == 2 and "File too large" in job.err, job
    assert sorted(path.name for path in results.iterdir()) == ["earlier", "journal.jsonl", "results.json"]
    assert json.loads((results / "results.json").read_text())["cases"][0]["id"] != "a/b"
