"""What the commands answer to programs."""

import json

import pytest

SCRIPT = """
    x = ttnn.from_torch(torch.full((32, 32), {}), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    ttnn.neg(x)
"""


@pytest.fixture
def answer(tilescope, script, tmp_path):
    def ask(command, *options, status=0):
        ran = tilescope(command, script(SCRIPT.format(1.5)), *options, "--json", "answer.json")
        assert ran.status == status, ran.err
        return json.loads((tmp_path / "answer.json").read_text())

    return ask


def test_why_gives_every_hop(answer):
    said = answer("why", "--at", "3,5")
    assert (said["name"], said["index"], said["value"], said["golden"]) == ("neg", [3, 5], -1.5, -1.5)
    kinds, values = ([hop[key] for hop in said["hops"]] for key in ("kind", "value"))
    assert (kinds[-1], values[-1], said["hops"][-1]["line"]) == ("origin", 1.5, 2)
    assert values[kinds.index("math") : kinds.index("math") + 2] == [-1.5, 1.5]


def test_history_gives_every_write(answer):
    (write,) = answer("history", "--at", "3,5")["writes"]
    assert (write["op"], write["old"], write["new"], write["role"]) == (1, None, -1.5, "writer")


def test_diff_gives_the_first_difference_or_null(answer, script):
    assert answer("diff", script(SCRIPT.format(1.5), "same.py"))["difference"] is None
    difference = answer("diff", script(SCRIPT.format(2.5), "other.py"), status=1)["difference"]
    assert (difference["ops"], difference["index"]) == ([0, 0], [0, 0])


def test_show_gives_the_state_at_the_step_of_a_hop(answer):
    hop = next(hop for hop in answer("why", "--at", "3,5")["hops"] if hop["kind"] == "math")
    before, after = (answer("show", "--op", 1, "--step", step) for step in (hop["step"] - 1, hop["step"]))
    assert [state["dst"][0]["values"][3][5] for state in (before, after)] == [1.5, -1.5]
    assert after["cbs"][0]["pushed"] == 1 and [one["status"] for one in after["threads"]].count("ran") == 1


@pytest.mark.parametrize("options, words", [(["--step", 9999], "has steps 0 to"), (["--core", "40,0"], "no core")])
def test_show_refuses_a_place_that_the_run_lacks(tilescope, script, options, words):
    ran = tilescope("show", script(SCRIPT.format(1.5)), *options)
    assert ran.status == 2 and words in ran.err


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("why cb-deadlock --tree", "so --tree has no chain"),
        ("why cb-deadlock --take 1.2", "so --take has no chain"),
        ("why softmax-padding --take 1.1 --take 1.2", "names fork 1 twice"),
        ("diff softmax-padding --variant fix", "--variant fix is what"),
        ("profile softmax-padding --op 0", "--op: Op 0, from_torch"),
        ("export softmax-padding --view tiles --tensor input --step 2 -o a.svg", "takes no step"),
        ("export softmax-padding --view mesh --on-chip 0 -o a.svg", "takes no on-chip"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tilescope, words, complaint):
    ran = tilescope(*words.split())
    assert ran.status == 2 and complaint in ran.err
