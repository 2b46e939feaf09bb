"""Every command and snippet in the manual is run. A python block that starts with `# NAME.py` is saved as that file."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from reports import clean_report

from workbench.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture
def headless_tui(monkeypatch):
    """The TUI opens, waits for its run, and quits."""
    from textual.app import App

    run = App.run

    async def quit_when_idle(pilot):
        await pilot.pause()
        await pilot.app.workers.wait_for_complete()
        await pilot.pause()
        pilot.app.exit()

    monkeypatch.setattr(App, "run", lambda app, **_: run(app, headless=True, auto_pilot=quit_when_idle))
    monkeypatch.setattr(os, "isatty", lambda _: True)
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True, raising=False)


def status_of(words):
    if words[0] == "tilescope":
        return main(words[1:])
    if words[0] == "pytest":
        return subprocess.run([sys.executable, "-m", *words]).returncode
    # The rest install, time or rewrite the project, so they are only checked to exist.
    if words[0] == "make":
        return int(f"\n{words[1]}:" not in (ROOT / "Makefile").read_text())
    if words[0].endswith("python"):
        return int(not (ROOT / words[1]).is_file())
    return int(words[:2] != ["pip", "install"])


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_commands_and_snippets(page, tmp_path, monkeypatch, capsys, headless_tui):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, text in blocks(page):
        if language == "python":
            name = re.match(r"# (\S+\.py)\n", text)
            Path(name[1] if name else "snippet.py").write_text(text, encoding="utf-8")
            assert name or subprocess.run([sys.executable, "snippet.py"]).returncode == 0, text
            continue
        for line in text.replace("\\\n", " ").splitlines():
            wanted = re.search(r"# exits with (\d+)", line)
            assert status_of(shlex.split(line, comments=True)) == (int(wanted[1]) if wanted else 0), line
    if page.name == "debugging.md":
        shown = re.search(r"```text\n(.*?)```", page.read_text(encoding="utf-8"), re.S)[1]
        printed = "".join(capsys.readouterr())
        assert [line for line in shown.splitlines() if line not in printed] == []


def test_the_reference_pages_are_current():
    for name, make in runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == make(), "run: python docs/make_reference.py"


def test_links_lead_somewhere_and_every_page_and_command_is_listed():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {file}#{anchor}"
    readme, commands = (page.read_text(encoding="utf-8") for page in (PAGES[0], ROOT / "docs" / "commands.md"))
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in COMMANDS if f"`tilescope {name}" not in commands] == []


@pytest.mark.parametrize("example", ["transformer_block.py", "llama_layer.py"])
def test_the_models_agree_with_torch(example, capsys):
    assert main(["run", str(ROOT / "examples" / example)]) == 0
    assert re.fullmatch(clean_report(r"\d+"), capsys.readouterr().err)


def test_the_fidelity_page_names_every_op():
    from engine import ttnn

    page = (ROOT / "docs" / "fidelity.md").read_text(encoding="utf-8")
    modules = {"": ttnn, "transformer.": ttnn.transformer, "experimental.": ttnn.experimental}
    for prefix, module in modules.items():
        for name, member in vars(module).items():
            home = member.__module__ if hasattr(member, "__wrapped__") else ""
            if home.startswith("engine.hosts.builtin.ops.") and not home.endswith(".elementwise"):
                assert f"`{prefix}{name}`" in page or f"`{name}`" in page
