"""Makes docs/images/screenshot.svg from the real app: python docs/make_screenshot.py"""

import asyncio
import re
from pathlib import Path

from workbench import sources
from workbench.sources import Request
from workbench.tui.app import TilescopeApp

SIZE = (150, 44)
KEYS = ("f", "w")


async def screenshot() -> str:
    request = Request("softmax-padding")
    app = TilescopeApp(request, {request: sources.load(request, echo=lambda: False)})
    async with app.run_test(size=SIZE) as pilot:
        for key in KEYS:
            await pilot.press(key)
            await app.workers.wait_for_complete()
        await pilot.pause()
        return app.export_screenshot(title="tilescope debug softmax-padding", simplify=True)


if __name__ == "__main__":
    # Without the web font, so that showing the picture fetches nothing.
    picture = re.sub(r"@font-face \{.*?\}\s*", "", asyncio.run(screenshot()), flags=re.DOTALL)
    # At this size the font is exactly as wide as the cells.
    picture = picture.replace("font-size: 20px", "font-size: 20.265px")
    path = Path(__file__).parent / "images" / "screenshot.svg"
    path.write_text(picture.replace("Fira Code,", "DejaVu Sans Mono, Menlo, Consolas,"), "utf-8")
    print(path)
