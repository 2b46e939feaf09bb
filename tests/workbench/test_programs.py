"""Sources that are not plain scripts, and the choice of host."""

import json

import pytest
from reports import clean_report

from engine.hardware.chips import WORMHOLE
from engine.hosts.installed.boot import installation
from engine.hosts.installed.releases import mailbox


def test_a_module_runs_as_python_runs_it(tilescope, tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/sizes.py").write_text("ROWS = 3\n")
    (tmp_path / "demo/list.py").write_text(
        "import sys, torch, ttnn\nfrom .sizes import ROWS\n"
        "print(__name__, sys.argv[1:], ttnn.from_torch(torch.ones(ROWS)).shape)\n"
    )
    assert tilescope("run", "-m", "demo.list", "--", "-m", "x") == (
        0,
        "__main__ ['-m', 'x'] Shape([3])\n",
        clean_report(0),
    )
    missing = tilescope("run", "-m", "no_such_module")
    assert missing.status == 1 and "No module named no_such_module" in missing.err


def test_a_notebook_runs_cell_by_cell(tilescope, tmp_path):
    cells = [
        ("markdown", "# Title"),
        ("code", ["%matplotlib inline\n", "import torch, ttnn\n", "left = (7\n", "% 4)\n"]),
        ("code", "%%bash\nexit 1"),
        ("code", "%%time\ndisplay(left)\nttnn.to_device(torch.ones(2), None)"),
    ]
    content = {"cells": [{"cell_type": kind, "source": source} for kind, source in cells]}
    (tmp_path / "it.ipynb").write_text(json.dumps(content))
    status, out, err = tilescope("run", "it.ipynb")
    assert (status, out) == (1, "3\n")
    assert "it.ipynb[3]:3: error" in err and "> ttnn.to_device(" in err and "of cell 2 were not run" in err


def test_a_damaged_notebook_is_bad_usage(tilescope, tmp_path):
    (tmp_path / "it.ipynb").write_text('{"cells": 3}')
    assert tilescope("run", "it.ipynb")[::2] == (2, "tilescope: it.ipynb is not a Jupyter notebook.\n")


@pytest.mark.parametrize("lacks", ["find", "has_compiler"])
def test_it_says_what_to_install(tilescope, script, monkeypatch, tmp_path, lacks):
    monkeypatch.setattr(installation, "find", lambda: installation.Installation(tmp_path, "1"))
    monkeypatch.setattr(installation, lacks, lambda: None)
    monkeypatch.delenv("TILESCOPE_TTNN")
    status, _, err = tilescope("run", script(""), "--ttnn", "installed")
    assert status == 2 and "pip install 'tilescope[real]'" in err
    assert tilescope("run", script(""), "--json", "report.json").status == 0
    assert json.loads((tmp_path / "report.json").read_text())["ttnn"] == "builtin"


def test_a_cpp_kernel_on_the_built_in_ttnn_says_what_to_install(tilescope, request):
    status, _, err = tilescope("run", request.config.rootpath / "examples/add_cpp/add.py")
    assert status == 1 and "pip install 'tilescope[real]'" in err


def test_a_source_build_is_found_by_its_usual_variables(tmp_path, monkeypatch):
    for name in ("wheel", "checkout", "runtime"):
        (tmp_path / name / "tt_metal/hw").mkdir(parents=True)
    monkeypatch.delenv("TT_METAL_RUNTIME_ROOT", raising=False)
    monkeypatch.delenv("TT_METAL_HOME", raising=False)
    monkeypatch.setattr(installation, "package_folder", lambda: tmp_path / "checkout/ttnn/ttnn")
    assert installation.find().root.name == "checkout"
    monkeypatch.setattr(installation, "package_folder", lambda: tmp_path / "wheel")
    monkeypatch.setenv("TT_METAL_HOME", str(tmp_path / "checkout"))
    assert (installation.find().root.name, installation.find(for_executable=True).root.name) == ("wheel", "checkout")
    monkeypatch.setenv("TT_METAL_RUNTIME_ROOT", str(tmp_path / "runtime"))
    assert installation.find() == installation.Installation(tmp_path / "runtime", "source build")


def test_a_ttnn_that_cannot_be_read_is_refused_before_the_script_starts(tmp_path):
    pytest.importorskip("ziglang")
    with pytest.raises(installation.Unusable, match="cannot read the launch message of ttnn 0.1"):
        mailbox.read(installation.Installation(tmp_path, "0.1"), WORMHOLE, tmp_path)
