"""A wheel holds every file that the packages hold."""

import glob
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_every_file_is_a_module_or_package_data():
    settings = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    tops = [ROOT / name.rstrip("*") for name in settings["packages"]["find"]["include"]]
    packages = [marker.parent for top in tops for marker in top.rglob("__init__.py")]
    patterns = ["*.py", *settings["package-data"]["*"]]
    shipped = {name for one in packages for each in patterns for name in glob.glob(f"{one}/{each}", recursive=True)}
    files = {str(path) for top in tops for path in top.rglob("[!.]*") if path.is_file() and path.suffix != ".pyc"}
    assert files - shipped == set() and all(one in tops or one.parent in packages for one in packages)
