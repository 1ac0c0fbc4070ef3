"""README.md and docs/: each link leads to a file or a heading, and each guide page starts with an example."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[3]

CODE_BLOCK = re.compile(r"^ *(```+|~~~+).*?^ *\1", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"(`+).+?\1")
HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
# What follows "](" in a link or image, or "[label]:" in a definition.
TARGET = re.compile(r"(?:\]\(|^\[[^\]\n]+\]:)\s*<?([^\s)>]*)", re.MULTILINE)


def pages_in(root):
    return [root / "README.md", *sorted((root / "docs").rglob("*.md"))]


def prose_of(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    headings = (re.sub(r"\]\(.*?\)", "", heading) for heading in HEADING.findall(prose_of(page)))
    names = Counter(re.sub(r"[^\w -]", "", text.strip().lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{repeat}" if repeat else name for name in names for repeat in range(names[name])}


def links_of(page):
    """Each link without a scheme: as it is written, its file and its anchor."""
    for link in TARGET.findall(CODE_SPAN.sub("", prose_of(page))):
        url = urlsplit(link)
        if not url.scheme:
            yield link, (page.parent / unquote(url.path or page.name)).resolve(), unquote(url.fragment)


def dead_links(root):
    """`root` holds README.md and docs/, in a checkout or in an installation."""
    return [
        f"{page.relative_to(root)}: {link}"
        for page in pages_in(root)
        for link, path, anchor in links_of(page)
        if not (path.exists() and path.is_relative_to(root.resolve()))
        or (anchor and not (path.suffix == ".md" and anchor in anchors_of(path)))
    ]


def starts_with_code(text):
    """Whether a code block comes before the second heading."""
    block = CODE_BLOCK.search(text)
    return block is not None and len(HEADING.findall(text[: block.start()])) < 2


def test_every_link_resolves():
    assert dead_links(ROOT) == []


def test_the_readme_links_to_every_page():
    readme, *others = pages_in(ROOT)
    assert others and set(others) - {path for _, path, _ in links_of(readme)} == set()


def test_the_number_of_defects_is_that_of_their_programs():
    record = ROOT / "docs/reference/defects.md"
    programs = sorted((ROOT / "docs/defects").iterdir())
    assert sorted(path for _, path, _ in links_of(record) if path.parent.name == "defects") == programs
    for page in (record, ROOT / "README.md"):
        assert re.findall(r"(\d+) defects", prose_of(page)) == [str(len(programs))], page


def test_each_guide_page_starts_with_what_to_type():
    guides = sorted((ROOT / "docs/guide").glob("*.md"))
    assert guides
    assert [page.name for page in guides if not starts_with_code(page.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("# Title\nRun:\n```sh\n# comment\ndtest\n```\n## More\n", True),
        ("# Title\n## More\n```sh\ndtest\n```\n", False),
        ("# Title\nOnly `dtest` in a sentence.\n", False),
    ],
)
def test_only_a_block_before_the_second_heading_counts(text, starts):
    assert starts_with_code(text) == starts


@pytest.mark.parametrize(
    ("text", "dead"),
    [
        ("[a](docs/page.md#runjson-schema-1) [b](docs/page.md#twice-1) [c](#top) [d](docs)", None),
        ("[a](https://example.com/gone.md) `[b](gone.md)`\n```text\n[c](gone.md)\n```", None),
        ("[a](docs/gone.md)", "docs/gone.md"),
        ("![a](gone.png)", "gone.png"),
        ("[`a` on\ntwo lines](gone.md)", "gone.md"),
        ("[a]: gone.md", "gone.md"),
        ("[a](#twice)", "#twice"),
        ("[a](docs/page.md#twice-2)", "docs/page.md#twice-2"),
        ("[a](docs/page.md#comment)", "docs/page.md#comment"),
        ("[a](..)", ".."),
    ],
)
def test_only_a_dead_link_is_reported(tmp_path, text, dead):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/page.md").write_text(
        "# `run.json`, schema 1\n## Twice\n## Twice\n```sh\n# comment\n```\n"
    )
    (tmp_path / "README.md").write_text(f"# Top\n{text}\n")
    assert dead_links(tmp_path) == ([f"README.md: {dead}"] if dead else [])
