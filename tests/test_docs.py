"""The examples in docstrings and in the manual run."""

import doctest
import inspect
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


def test_each_public_method_has_a_docstring():
    classes = [cls for name in PUBLIC if inspect.isclass(cls := getattr(gunjip, name))]
    bare = [
        f"{cls.__name__}.{name}"
        for cls in classes
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_") and not inspect.getdoc(method)
    ]
    assert bare == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_readme_links_every_page():
    text = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text] == []


def test_the_table_of_methods_has_every_estimator():
    text = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    estimators = [name for name in PUBLIC if hasattr(getattr(gunjip, name), "fit")]
    assert [name for name in estimators if f"`{name}`" not in text] == []


def test_the_demo_finds_every_blob(capsys):
    runpy.run_path(str(ROOT / "docs/examples/demo.py"))
    assert capsys.readouterr().out.count("50 of the 50 blobs") == 2
