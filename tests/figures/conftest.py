"""Ways to read a figure back."""

from itertools import combinations

import pytest
from matplotlib.text import Text

from views.figures.rendering import house_style


class Drawn:
    def __init__(self, figure):
        self.figure = figure
        artists = figure.axes[0].get_children()
        self.named = {artist.get_gid(): artist for artist in artists if artist.get_gid()}
        self.labels = [artist for artist in artists if isinstance(artist, Text) and artist.get_text()]
        self.text = " ".join(label.get_text() for label in self.labels)

    def bounds(self, name):
        """Left, top, right and bottom, in points."""
        patch = self.named[name]
        return tuple(patch.get_path().get_extents(patch.get_patch_transform()).extents)

    def words_in(self, name):
        left, top, right, bottom = self.bounds(name)
        places = ((label.get_text(), *label.get_position()) for label in self.labels)
        return [text for text, x, y in places if left <= x <= right and top <= y <= bottom]

    def illegible(self):
        """Labels that leave the page or overlap another, as matplotlib itself measures them."""
        with house_style():
            renderer, page = self.figure.canvas.get_renderer(), self.figure.bbox
            boxes = [(label.get_text(), label.get_window_extent(renderer).padded(-1)) for label in self.labels]
        clipped = [text for text, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))]
        spans = [(text, *box.extents) for text, box in boxes]
        return clipped + [
            (a[0], b[0])
            for a, b in combinations(spans, 2)
            if a[1] < b[3] and b[1] < a[3] and a[2] < b[4] and b[2] < a[4]
        ]


@pytest.fixture
def drawn():
    return Drawn
