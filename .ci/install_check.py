"""Install npivo as a user would, outside the checkout, and use it.

    python .ci/install_check.py packages   a wheel, an sdist and a git URL each run the README
    python .ci/install_check.py oldest     the tests pass on the oldest versions that are declared

Both take the last commit, and the Python that runs this script.
"""

import argparse
import re
import subprocess
import tempfile
import tomllib
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

SHIPPED_FILES = """
import importlib.metadata, matplotlib.pyplot, npivo
assert "site-packages" in npivo.__file__, npivo.__file__
assert matplotlib.pyplot.gca().lines, "the example drew nothing"
files = {str(file) for file in importlib.metadata.files("npivo")}
wanted = {"py.typed", "datasets/LICENSE.txt", "datasets/401k.csv.gz", "r/package/R/fit.R"}
assert not (lost := {f"npivo/{name}" for name in wanted} - files), lost
assert any(name.endswith("licenses/LICENSE") for name in files)
"""


def run(*command, folder=None):
    subprocess.run([str(part) for part in command], cwd=folder, check=True)


def new_python(folder):
    venv.create(folder, with_pip=True)
    return folder / "bin" / "python"


def install(python, *arguments):
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *arguments)


def check_packages(source, scratch):
    builder, user = new_python(scratch / "builder"), new_python(scratch / "user")
    install(builder, "build")
    run(builder, "-m", "build", "--quiet", "--outdir", scratch / "dist", source)
    example = re.search(r"```python\n(.*?)```", (source / "README.md").read_text(), re.DOTALL)[1]
    (wheel,), (sdist,) = ((scratch / "dist").glob(pattern) for pattern in ("*.whl", "*.tar.gz"))
    for package in wheel, sdist, f"git+{source.as_uri()}":
        print(f"Installing {package}", flush=True)
        install(user, package)
        script = "import matplotlib\nmatplotlib.use('Agg')\n" + example + SHIPPED_FILES
        run(user, "-c", script, folder=scratch)
        run(user, "-m", "pip", "uninstall", "--quiet", "--yes", "npivo")


def check_oldest(source, scratch):
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared.append("pyarrow>=14.0.1")  # Dask's oldest; the newest cannot load under NumPy 1
    python = new_python(scratch / "oldest")
    install(python, "--editable", f"{source}[test]", *(each.replace(">", "=") for each in declared))
    run(python, "-m", "pytest", "-q", "-n", "auto", "-m", "not rpy2", folder=source)


if __name__ == "__main__":
    checks = {"packages": check_packages, "oldest": check_oldest}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("check", choices=checks)
    check = checks[parser.parse_args().check]
    with tempfile.TemporaryDirectory() as name:
        run("git", "clone", "--quiet", CHECKOUT, Path(name, "source"))
        check(Path(name, "source"), Path(name))
