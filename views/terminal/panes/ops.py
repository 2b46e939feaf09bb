"""The ops that the script called."""

from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.breakpoints import Breakpoint, LineBreak
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import LazyRows, Row, Sheet, at_most, paragraph

_ROOMY = 9  # Rows.


def severities(scene: Scene) -> dict[int, str]:
    """The worst severity of each op that has one."""

    def find() -> dict[int, str]:
        worst = {finding.op: finding.severity for finding in scene.recording.findings if finding.op is not None}
        errors = [finding.op for finding in scene.recording.errors if finding.op is not None]
        return worst | dict.fromkeys(errors + [op.index for op in scene.ops if op.faulty], "error")

    return scene.remembered("severities", find)


def ops_sheet(scene: Scene, breakpoints: list[Breakpoint], width: int, height: int, scheme: ColourScheme) -> Sheet:
    ops, worst = scene.recording.ops, severities(scene)
    if not ops:
        return Sheet(paragraph("The script ran no op.", width, scheme.dim))
    digits = len(str(len(ops) - 1))
    names = scene.remembered("op names", lambda: min(max(len(op.name) for op in ops), 16))

    def row_of(number: int) -> Row:
        op = ops[number]
        row = Row("▸" if op is scene.op else " ", scheme.accent, pick=number)
        row.add("●" if LineBreak(op.line) in breakpoints else " ", scheme.error).add(f"{number:>{digits}} ", scheme.dim)
        name = Row(op.name, scheme.dim if op.dropped else scheme.bold if op is scene.op else scheme.text)
        # The mark of a finding is never pushed out of sight.
        row.join(name.fitted(min(max(name.width, names), width - row.width - 4))).add(" ")
        if number in worst:
            look = palette.SEVERITIES[worst[number]]
            row.add(f"{look.glyph} ", scheme.of(look.colour, True))
        elif worst:
            row.add("  ")
        shapes = " ".join(f"[{','.join(map(str, snapshot.spec.shape))}]" for snapshot in op.outputs)
        row.add("raised" if op.error else "dropped" if op.dropped else shapes, scheme.dim)
        return row.fitted(width, scheme.selected) if op is scene.op else row

    footer = []
    if height >= _ROOMY:
        source = scene.recording.source_line(*scene.op.line)
        lines = 2 + (height > 10)
        footer = [
            Row("┄" * width, scheme.border),
            *at_most(paragraph(source, width), lines, width),
            Row(),
            Row(),
            Row(),
        ]
        del footer[lines + 1 :]
    here = scene.op.index
    rows = LazyRows(len(ops), row_of)
    return Sheet(rows, "", str(scene.op.line), range(here, here + 1), footer, range(len(ops)), here)
