"""What the script printed, and how it ended."""

from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import LazyRows, Row, Sheet, paragraph, terminal_lines


def output_sheet(scene: Scene, width: int, scheme: ColourScheme) -> Sheet:
    recording = scene.recording
    printed, failure = scene.remembered(
        ("output", width), lambda: [terminal_lines(text, width) for text in (recording.output, recording.failure or "")]
    )
    caption, count = f"exit status {recording.status}", len(printed) + len(failure)
    if not count:
        return Sheet(paragraph("The script printed nothing.", width, scheme.dim), "", caption)

    def row_of(number: int) -> Row:
        if number < len(printed):
            return Row(printed[number])
        return Row(failure[number - len(printed)], scheme.error)

    return Sheet(LazyRows(count, row_of), "", caption, range(count - 1, count))
