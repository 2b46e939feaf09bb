"""How the words of a command line are read, and how a command that tilescope starts itself ends."""

import subprocess

import pytest

from workbench import sources
from workbench.cli import main


def test_a_value_may_begin_with_a_minus(tilescope):
    ran = tilescope("layout", "--shape", "64,256", "--mesh", "2x4", "--mesh-dim", "-2,-1")
    assert ran.status == 0 and "each chip has [32, 64]" in ran.out


def test_a_command_with_no_script_refuses_a_scripts_arguments(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["list", "--", "softmax-padding"])
    assert "takes nothing after --" in capsys.readouterr().err


def test_a_command_in_a_process_of_its_own_gives_its_status(tmp_path):
    command = [*sources.python_command("workbench.cli"), "run", str(tmp_path / "missing.py")]
    assert subprocess.run(command, capture_output=True).returncode == 2
