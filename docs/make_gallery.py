"""Redraws the figures in docs/images/gallery. Run: python docs/make_gallery.py"""

import shlex
import sys
from pathlib import Path

from PIL import Image

from workbench.cli import main as tilescope

FOLDER = Path(__file__).parent / "images" / "gallery"
EXAMPLES = Path(__file__).parents[1] / "examples"
COMMANDS = {
    "tiles": "export softmax-padding --view tiles",
    "shards": "export softmax-sharded --view shards",
    "memory": "export transpose-l1-overflow --view memory",
    "cbs": "export softmax-padding --view cbs",
    "timeline": "export cb-deadlock --view timeline",
    "error": "export bfp8-padding --view error",
    "drift": f"export {shlex.quote(str(EXAMPLES / 'mlp.py'))} --ttnn builtin --view drift",
    "layout": "layout --shape 2,72,150 --shard block --grid 4x3 --shard-shape 64,64",
}


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, command in COMMANDS.items():
        path = FOLDER / f"{name}.png"
        if status := tilescope([*shlex.split(command), "-o", str(path)]):
            sys.exit(status)
        # A palette makes the file a third of the size.
        with Image.open(path) as image:
            small = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        small.save(path, optimize=True)


if __name__ == "__main__":
    main()
