"""What a report says."""


def clean_report(judged):
    """The whole report of a run on the built-in ttnn that found nothing and judged every op."""
    ops = "op" if judged == 1 else "ops"
    return f"tilescope: no findings, on the built-in ttnn; {judged} {ops} judged, 0 not judged\n"
