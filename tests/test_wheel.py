"""Build the wheel from the source archive, install it elsewhere, and use it there."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import helpers
from scripts import CHECKOUT

LOAD = "import helpers; print(helpers.__file__); print(helpers.load_fertility().shape)"


def run(installed, *command, status=0):
    """Run a command away from the checkout, where only the installed package can be imported."""
    environment = os.environ | {"PYTHONPATH": str(installed)}
    done = subprocess.run(
        command, cwd=installed.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    target = folder / "installed"
    run(target, sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT)
    (wheel,) = folder.glob("*.whl")
    options = ["--no-index", "--no-deps", "--target", target]
    run(target, sys.executable, "-m", "pip", "install", *options, wheel)
    return target


def test_the_wheel_loads_the_data(installed):
    location, shape = run(installed, sys.executable, "-c", LOAD).splitlines()
    assert location.startswith(str(installed)) and shape == "(100, 10)"
    assert "CC BY 4.0" in (installed / "helpers/data/README.md").read_text(encoding="utf-8")


def test_the_wheel_hands_out_the_notebooks(installed):
    command = shutil.which("neural-numerics", path=installed / "bin")
    assert "jupyterlab" in run(installed, command, "class")
    copied, shipped = (
        {path.name: path.read_bytes() for path in folder.glob("*.ipynb")}
        for folder in (installed.parent / "class", CHECKOUT / "notebooks")
    )
    assert copied and copied == shipped


def test_mypy_sees_the_types_of_the_installed_names(installed):
    assert (installed / "helpers/py.typed").is_file()
    lines = [f"from helpers import {name}; reveal_type({name})" for name in helpers.__all__]
    lines += ["forward_euler(abs, [1.0], dx='fine')", "from helpers import no_such_name"]
    (installed.parent / "user.py").write_text("\n".join(lines))
    report = run(installed, sys.executable, "-m", "mypy", "user.py", status=1)
    revealed = re.findall(r'Revealed type is "(.*)"', report)
    assert len(revealed) == len(helpers.__all__) and "Any" not in revealed
    assert re.findall(r"error: .*\[(.*)\]", report) == ["arg-type", "attr-defined"]


def test_every_lazy_name_is_public_and_loads():
    tree = ast.parse(Path(helpers.__file__).read_text(encoding="utf-8"))
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.is_lazy]
    modules = {alias.name: node.module for node in imports for alias in node.names}
    assert set(modules) == {*helpers.__all__, "plots"}
    for name, module in modules.items():
        assert getattr(helpers, name) is getattr(import_module(module), name)


def test_importing_the_package_loads_no_library():
    code = "import sys, helpers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True).split()
    assert "helpers" in loaded
    assert not {"numpy", "pandas", "scipy", "sklearn", "sympy"} & set(loaded)


def test_the_citation_has_the_version_of_the_package():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    citation = (CHECKOUT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"version: {project['version']}" in citation.splitlines()
