"""Imports run downward, and the heavy ones wait until they are needed."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import npivo

LAYERS = [
    {"errors", "arrays", "blocks", "caller", "constants", "schema", "spelling"},
    {"_compiled"},
    {"gp", "kernels"},
    {"rows"},
    {"data"},
    {"fit", "curve"},
    {"instrumental"},
    {"nuisance"},
    {"default", "published"},
    {"inference", "diagnostics"},
    {"report", "storage", "estimators"},
    {"results"},
    {"models", "comparing"},
    {"r", "datasets", "theory"},
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}
PACKAGE = Path(npivo.__file__).parent
FILES = {
    ".".join(("npivo", *path.relative_to(PACKAGE).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(path):
    """Every module that the file imports, inside its functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in inner)


IMPORTS = {name: set(imports_of(path)) for name, path in FILES.items() if name != "npivo"}


def height(module):
    """The package's own name exports the models, so it stands with their users."""
    return HEIGHT[module.split(".")[1]] if "." in module else len(LAYERS) - 1


def test_no_module_imports_from_above():
    upward = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others & FILES.keys()
        if height(other) > height(module)
    ]
    assert upward == []


def test_there_are_no_cycles():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= IMPORTS.keys()


def test_the_saved_format_imports_no_estimator():
    used = {
        other.split(".")[1]
        for module, others in IMPORTS.items()
        if module.startswith(("npivo.storage", "npivo.curve", "npivo.inference.saved"))
        for other in others & IMPORTS.keys()
    }
    assert not used & {"default", "gp", "nuisance", "published", "estimators"}


def test_neither_estimator_imports_the_other():
    pairs = {
        (module.split(".")[1], other.split(".")[1])
        for module, others in IMPORTS.items()
        for other in others & IMPORTS.keys()
    }
    assert not pairs & {("default", "published"), ("published", "default")}


def test_no_two_classes_share_a_name():
    classes = Counter(
        node.name.lstrip("_")
        for path in FILES.values()
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in classes.items() if count > 1] == []


def test_only_the_compiled_layer_imports_numba():
    users = {
        module.split(".")[1]
        for module, others in IMPORTS.items()
        if any(other.split(".")[0] in ("numba", "llvmlite") for other in others)
    }
    assert users == {"_compiled"}


def test_a_summary_needs_no_heavy_import_and_changes_no_global_setting():
    script = """
import sys, warnings, numpy, pandas, numba, scipy.interpolate, statsmodels.iolib.summary
settings = lambda: (list(warnings.filters), numpy.geterr(), numpy.get_printoptions())
before = settings()
import npivo
data, _ = npivo.datasets.simulate("sin", 200)
npivo.KernelIV.from_formula("y ~ [x1 ~ z1]", data).fit().summary()
assert settings() == before
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"dask", "matplotlib", "rpy2", "scipy.stats", "statsmodels.api"}
    assert not heavy & set(loaded)


def test_every_constant_in_the_record_is_read():
    imported = {
        alias.name
        for path in FILES.values()
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ImportFrom) and node.module == "npivo.constants"
        for alias in node.names
    }
    assert imported == set(filter(str.isupper, vars(npivo.constants)))
