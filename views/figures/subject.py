"""What a figure was asked to show, and the heading that every view starts with."""

from dataclasses import dataclass

from engine.hardware.cores import CoreCoord
from engine.recording.model import Op, Recording
from views import palette
from views.data.choices import choose_moment, findings_of
from views.figures.sheet import INK, MUTED, Colour, Sheet, mix

_FINDINGS_SHOWN = 3


@dataclass(frozen=True)
class Subject:
    """None leaves the choice to the view."""

    recording: Recording
    op: Op
    is_op_named: bool
    on_chip: int | None
    step: int | None
    core: CoreCoord | None
    tensor: tuple[str, int] | None
    other: Recording | None

    def moment(self) -> tuple[int, CoreCoord]:
        return choose_moment(self.recording, self.op, self.step, self.core, self.on_chip)

    def sheet(self, title: str, chip: int | None = None) -> Sheet:
        """`chip` is the one that is drawn, if the view has chosen it."""
        sheet = Sheet()
        sheet.heading(title)
        write_origin(sheet, self.recording, self.op.on_chip(chip))
        return sheet


def severity_ink(severity: str) -> Colour:
    return mix(palette.SEVERITIES[severity].colour, INK, 0.25)


def write_origin(sheet: Sheet, recording: Recording, op: Op) -> None:
    """The run, the op and its line of source, and what went wrong there."""
    source = recording.source_line(*op.line)
    chip = f"{recording.chip.name}{f', chip {op.chip}' * bool(op.parts)}"
    place = filter(None, (recording.title, chip, f"op {op.index}, {op.describe()}", source))
    sheet.paragraph("  ·  ".join(place), MUTED, most_lines=1)
    findings = findings_of(recording, op)
    for finding in findings[:_FINDINGS_SHOWN]:
        glyph = palette.SEVERITIES[finding.severity].glyph
        sheet.paragraph(f"{glyph} {finding.kind}: {finding.what}", severity_ink(finding.severity))
    if len(findings) > _FINDINGS_SHOWN:
        sheet.paragraph("Also: " + ", ".join(finding.kind for finding in findings[_FINDINGS_SHOWN:]), MUTED)
    if op.error and not findings:
        sheet.paragraph(f"It raised {op.error}", severity_ink("error"))
