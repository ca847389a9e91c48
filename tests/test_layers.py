"""No include or import runs against the order of the tables in docs/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE, PACKAGE = ROOT / "src/_core", ROOT / "src/gunjip"


def layers(heading):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.partition(f"| {heading} |")[2].partition("\n\n")[0]
    return re.findall(r"^\| `([\w/]+)`", table, re.MULTILINE)


def included(source):
    return [path.rpartition("/")[0] for path in re.findall(r'#\s*include "(.+)"', source)]


def imported(source):
    """Also inside functions. A name that only the top level has, such as KMeans, is in no layer."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "gunjip.<relative>" if node.level else node.module
            names += [f"{module}.{alias.name}" for alias in node.names]
    return [f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "gunjip"]


@pytest.mark.parametrize(
    ("root", "pattern", "heading", "uses"),
    [(CORE, "*/**/*.[ch]", "Folder", included), (PACKAGE, "*/**/*.py", "Package", imported)],
    ids=["core", "package"],
)
def test_a_layer_uses_only_itself_and_earlier_ones(root, pattern, heading, uses):
    order, edges = layers(heading), set()
    for path in root.glob(pattern):
        own = path.parent.relative_to(root).as_posix()
        assert own in order, f"docs/architecture.md does not list {own}"
        for used in uses(path.read_text(encoding="utf-8")):
            assert used in order[: order.index(own) + 1], f"{path} uses {used!r}"
            edges.add((own, used))
    assert len(edges) > len(order)


def test_every_form_of_import_is_seen():
    source = (
        "import numpy, gunjip, gunjip.dask\nfrom .. import saving\n"
        "def late():\n    from gunjip import plot\n    from gunjip.cluster._kmeans import KMeans"
    )
    assert imported(source) == ["", "dask", "<relative>", "plot", "cluster"]
