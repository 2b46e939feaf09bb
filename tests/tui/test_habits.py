"""Help, the palette, themes, sizes, export, and keys pressed at random."""

import random
from pathlib import Path

import pytest
from textual.events import Click, MouseDown

from engine.recording import archive
from workbench.tui.keymap import keys_in
from workbench.tui.panes.catalog import PANES
from workbench.tui.screens.debug_screen import DebugScreen
from workbench.tui.screens.picker_screen import PickerScreen
from workbench.tui.screens.side_by_side_screen import SideBySideScreen

SCREENS = (DebugScreen, SideBySideScreen, PickerScreen)


def colours(user):
    styles = {segment.style for strip in user.strips for segment in strip if segment.style}
    return {colour for style in styles for colour in (style.color, style.bgcolor) if colour and not colour.is_default}


async def test_help_is_for_the_active_pane(debug):
    async with debug("add", (80, 24)) as user:
        await user.press("4", "?")
        assert "help the cbs pane" in user.text and "Open another slot" in user.text
        await user.press(*["pagedown"] * 5)
        assert "Quit" in user.text
        await user.press("q")
        assert "help the" not in user.text and "4 cbs" in user.text


async def test_the_command_palette_runs_a_key(debug):
    async with debug("add") as user:
        await user.press("ctrl+p", *"op")
        assert "Next op" in user.text and "Quit" not in user.text
        await user.press(*"zz", "enter")
        assert "No command has those words" in user.text
        await user.press("escape")
        await user.enter(":", "op previous")
        assert user.moment[0] == 2 and "Commands" not in user.text


async def test_a_pane_can_be_copied_whole(debug):
    async with debug("softmax-padding", (80, 24)) as user:
        await user.press("f", "w", "y")
        assert "exp(0) by exp_tile\n" in user.app.clipboard and "to_layout" in user.app.clipboard


async def test_themes(debug):
    async with debug("add") as user:
        dark = user.strips[5]._segments[0].style.bgcolor.get_truecolor()
        await user.press("D")
        light = user.strips[5]._segments[0].style.bgcolor.get_truecolor()
        assert max(dark) < 64 and min(light) > 192 and len(colours(user)) > 8


async def test_without_colour_every_state_still_shows(debug, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with debug("softmax-padding", (80, 24)) as user:
        await user.press("X", "-")
        assert colours(user) == set()
        assert "✗✗░░" in user.pane("tiles") and "◆░░" in user.pane("tiles") and "┏━ 2 kernels" in user.text
        await user.press("i", "down")
        assert any(size in user.pane("tiles").partition("0x")[0] for size in "▁▂▃▄▅▆▇█")


async def test_every_pane_can_be_reached_and_maximised_at_every_size(debug):
    async with debug("softmax-padding", (200, 50)) as user:
        await user.press("f")
        assert sum(f" {number} {pane.NAME} " in "".join(user.lines[1:]) for number, pane in PANES.items()) == 7
        for size in ((20, 6), (3, 2), (120, 35), (80, 24)):
            await user.pilot.resize_terminal(*size)
            await user.press("n", "p")
        for number, pane in PANES.items():
            await user.press("1" if number == "1" else "tab")
            assert f"┏━ {number} {pane.NAME} " in user.text and "q quit" in user.lines[-1]
        await user.press("3", "m")
        assert user.lines[1].startswith("┏━ 3 tiles CB 24") and user.lines[1].endswith("┓") and "╭" not in user.text
        await user.press("escape")
        assert "╭─ 2 kernels" in user.text


async def test_export_asks_before_it_replaces_a_file(debug, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with debug("softmax-padding") as user:
        await user.press("G", "3", "e")
        assert "softmax-padding-bug-op3-tiles.png" in user.text
        (tmp_path / "old.svg").write_text("mine")
        await user.enter("o", "ld.svg")
        assert "old.svg exists" in user.text and (tmp_path / "old.svg").read_text() == "mine"
        await user.press("enter")
        assert "<svg" in (tmp_path / "old.svg").read_text() and "Wrote" in user.notices[-1]
        await user.enter("e", "nowhere/x.png")
        assert "the folder" in user.text
        await user.press("escape", "S", "enter")
        assert archive.load(tmp_path / "softmax-padding-bug.tsrec").scenario == ("softmax-padding", "bug")
        await user.press("[", "4", "e", "enter")
        assert "was not written" in user.notices[-1]


@pytest.mark.parametrize("name", ["add", "deadlock", "empty", "failed", "refused", "shapes", "softmax-padding"])
async def test_random_keys_clicks_and_sizes_never_crash_it(debug, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance = random.Random(name)
    # Not those that end the session, start a process or draw a figure.
    keys = [key for entry in keys_in(DebugScreen.KEYS) for key in entry.keys.split() if key not in (*"qore:", "ctrl+p")]
    async with debug(name, (80, 24)) as user:
        for _ in range(15):
            user.send(*chance.choices(keys, k=12), "escape")
            await user.settle()
            width, height = user.app.size
            await user.pilot._post_mouse_events(
                [MouseDown, Click], offset=(chance.randrange(width), chance.randrange(height))
            )
            if chance.random() < 0.2:
                await user.pilot.resize_terminal(chance.randint(10, 210), chance.randint(4, 55))
        await user.pilot.resize_terminal(80, 24)
        await user.press("escape", "escape", "2")
        assert "┏━ 2 kernels" in user.text


@pytest.mark.parametrize("screen", SCREENS)
def test_no_key_has_two_meanings(screen):
    names = [name for key in keys_in(screen.KEYS) for name in key.keys.split()]
    assert len(names) == len(set(names))


def test_the_manual_has_the_keys_and_the_help_of_the_tui():
    manual = (Path(__file__).parents[2] / "docs" / "keys.md").read_text("utf-8")
    listed = [line for line in manual.splitlines() if line.startswith("| `")]
    real = [(key.shown, key.does) for screen in SCREENS for key in keys_in(screen.KEYS)]
    real += [(keys, does) for pane in PANES.values() for keys, _, does in pane.OWN_KEYS]
    assert sorted(listed) == sorted(f"| `{keys.replace(' ', '` `')}` | {does} |" for keys, does in real)
    assert [pane.NAME for pane in PANES.values() if pane.ABOUT not in " ".join(manual.split())] == []


async def test_side_by_side_exports_both_runs(debug, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with debug("softmax-padding") as user:
        await user.press("V")
        await user.enter("e", "both.svg")
        assert all(f'id="run-{side}-result"' in (tmp_path / "both.svg").read_text() for side in range(2))
