"""Every page's Python examples run, in order, as one script in an empty directory.

A comment on the line before a block says that it needs a service, `<!-- test: backend=NAME -->`,
or that another test runs it, `<!-- test: tests/path.py -->`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- test: (\S+) -->\n+)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)")


def scripts():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text("utf-8"))
        for note in dict.fromkeys(note for note, _ in blocks if not note.startswith("tests/")):
            backend = note.removeprefix("backend=")
            yield pytest.param(
                "\n".join(code for each, code in blocks if each in ("", note)),
                backend,
                id=f"{page.relative_to(ROOT)} {backend}".strip(),
                marks=[pytest.mark.backend(backend)] if backend else [],
            )


@pytest.mark.parametrize(("script", "backend"), list(scripts()))
def test_examples(script, backend, service, tmp_path):
    url = {"SESSIONSTORE_URL": service(backend).url} if backend else {}
    (tmp_path / "example.py").write_text(script, "utf-8")
    result = subprocess.run(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        env={k: v for k, v in os.environ.items() if k != "SESSIONSTORE_URL"} | url,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_named_tests_exist(page):
    text = page.read_text("utf-8")
    named = [ROOT / note for note, _ in BLOCK.findall(text) if note.startswith("tests/")]
    linked = [page.parent / link for link in LINK.findall(text)]
    assert [path for path in named + linked if not path.exists()] == []
