"""Checking a target as one text finds what checking each file would."""

import json
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
CLEAN = "#include <stddef.h>\nsize_t first() { return 0; }\n"

pytestmark = pytest.mark.skipif(not shutil.which("clang-tidy-22"), reason="needs clang-tidy-22")


def tidy(shell, second):
    shutil.copy(ROOT / ".clang-tidy", shell.folder)
    files = {shell.folder / "a.cpp": CLEAN, shell.folder / "b.cpp": second}
    for path, text in files.items():
        path.write_text(text)
    units = [
        {"directory": str(shell.folder), "file": str(path), "command": f"c++ -std=c++20 -o x.o -c {path}"}
        for path in files
    ]
    (shell.folder / "compile_commands.json").write_text(json.dumps(units))
    return shell.run("python3", "-B", ROOT / "ci/tidy.py", ".", 1, *files)


@pytest.mark.parametrize(
    "line,check",
    [
        ("int* nothing = 0;", "modernize-use-nullptr"),
        ("#include <stddef.h>", "readability-duplicate-include"),
        ("namespace n { struct A {}; } using n::A;", "misc-unused-using-decls"),
        ("int broken(", "clang-diagnostic-error"),
    ],
)
def test_a_finding_has_its_own_file_and_line(shell, line, check):
    job = tidy(shell, f"#include <stddef.h>\n{line}\n")
    assert job.code == 1 and "b.cpp:2:" in job.out and check in job.out and "a.cpp" not in job.out, job


def test_clean_files_pass_together_or_with_a_note(shell):
    job = tidy(shell, CLEAN.replace("first", "second"))
    assert (job.code, job.out) == (0, ""), job
    job = tidy(shell, CLEAN)
    assert job.code == 0 and "pass only one by one" in job.out and "redefinition" in job.out, job
