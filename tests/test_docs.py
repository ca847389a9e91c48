"""The examples in docstrings and in the manual run."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

import gunjip

ROOT = Path(__file__).parents[1]
PUBLIC = [name for name in gunjip.__all__ if callable(getattr(gunjip, name))]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_has_an_example_that_runs(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(getattr(gunjip, name), globs={"gunjip": gunjip}):
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_demo_finds_every_blob(capsys):
    runpy.run_path(str(ROOT / "docs/examples/demo.py"))
    assert capsys.readouterr().out.count("50 of the 50 blobs") == 2
