"""What a report says."""

import re


def clean_report(judged):
    """The whole report of a run on the built-in ttnn that found nothing and judged every op."""
    ops = "op" if judged == 1 else "ops"
    return f"tilescope: no findings, on the built-in ttnn; {judged} {ops} judged, 0 not judged\n"


def has_no_findings(report):
    """On either ttnn, it is only its last line."""
    return re.fullmatch(r"tilescope: no findings, on .*\n", report) is not None
