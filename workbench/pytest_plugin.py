"""The entry point that pytest loads for every run. Without --tilescope it only adds its options, and refuses them."""

import importlib.util
from pathlib import Path

import pytest

from workbench.tuning import tune_process

_DEVICE_OPTIONS = {
    "card": "n150 (the default), n300, t3000, p100, p150 or p300",
    "chip": "wormhole or blackhole, if no card is named",
    "grid": "the worker grid, such as 8x8",
    "schedule": "a seed that varies the interleaving of the kernels",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tilescope")
    group.addoption("--tilescope", action="store_true", help="run ttnn tests on tilescope, with no hardware")
    group.addoption("--with-bug", dest="tilescope_bug", metavar="ID", help="run on a scenario's old behaviour")
    group.addoption("--tilescope-ttnn", metavar="HOST", help="installed (the default, if there is one) or builtin")
    group.addoption("--tilescope-compare", action="store_true", help="find where a test leaves its torch reference")
    for name, summary in _DEVICE_OPTIONS.items():
        group.addoption(f"--tilescope-{name}", metavar=name.upper(), help=summary)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser, args: list[str]) -> None:
    """This comes before any conftest.py, which may import ttnn."""
    given = vars(early_config.known_args_namespace)
    if not given["tilescope"]:
        for name, value in given.items():
            if name.startswith("tilescope_") and value not in (None, False):
                option = "--with-bug" if name == "tilescope_bug" else f"--{name.replace('_', '-')}"
                raise pytest.UsageError(f"{option} goes with --tilescope.")
        return
    for name in (*_DEVICE_OPTIONS, "ttnn"):
        # The short spellings of `tilescope run` are claimed only when used, as a conftest.py may want them.
        if any(word.partition("=")[0] == f"--{name}" for word in args):
            parser.getgroup("tilescope").addoption(f"--{name}", dest=f"tilescope_{name}")
    for name in ("engine", "scenarios", "views"):
        found = importlib.util.find_spec(name)
        if found and found.origin and Path(found.origin).resolve().parent.parent != Path(__file__).resolve().parents[1]:
            raise pytest.UsageError(
                f"{found.origin} hides tilescope's own `{name}` package. Run `pytest` rather than `python -m pytest`, "
                "or rename it."
            )
    tune_process()
    from workbench import pytest_fixtures
    from workbench.pytest_session import Tilescope

    plugin = Tilescope(parser.parse_known_args(args), early_config.rootpath)
    early_config.add_cleanup(plugin.close)
    early_config.pluginmanager.register(plugin, "tilescope-session")
    early_config.pluginmanager.register(pytest_fixtures, "tilescope-fixtures")
