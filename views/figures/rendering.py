"""From a figure to bytes, whatever the user's matplotlib settings, and from any thread."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

DPI = 128
_UNDATED: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_settings = threading.RLock()  # matplotlib has one set for all threads.


@contextmanager
def house_style() -> Iterator[None]:
    with _settings, matplotlib.rc_context():
        matplotlib.rcdefaults()
        # Unhinted text is as wide at every resolution as it was measured.
        matplotlib.rcParams.update({"svg.hashsalt": "tilescope", "text.hinting": "no_hinting", "hatch.linewidth": 0.6})
        # Each image keeps its own few pixels, and is not resampled into one large picture.
        matplotlib.rcParams["image.composite_image"] = False
        yield


def render(figure: Figure, suffix: str) -> bytes:
    content = io.BytesIO()
    with house_style():
        figure.savefig(content, format=suffix, dpi=DPI, metadata=_UNDATED[suffix])
    return content.getvalue()


class NotebookFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")
