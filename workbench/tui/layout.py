"""Where the panes go on a screen of a given size. Panes that share a place take turns: the last one used is shown."""

from collections.abc import Callable

from textual.geometry import Region

_MEDIUM, _LARGE = (112, 22), (176, 36)  # The least columns and rows for the panes.
_USUAL = ("kernels", "ops", "cores", "findings", "memory")  # The first of each place.


class PaneOrder:
    """Which panes were used last, and which of them are in sight."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed, self._recent = changed, list(_USUAL)
        self.is_maximised = False
        self.in_sight: set[str] = set()

    @property
    def active(self) -> str:
        return self._recent[0]

    def latest(self, *names: str) -> str:
        return next(name for name in (*self._recent, *names) if name in names)

    def activate(self, name: str) -> None:
        self._recent = list(dict.fromkeys([name, *self._recent]))
        self._changed()

    def reveal(self, name: str) -> None:
        """Activate a pane only if it is out of sight."""
        if name not in self.in_sight:
            self.activate(name)

    def restore(self) -> None:
        for name in reversed(_USUAL):
            self.activate(name)

    def switch_maximised(self) -> None:
        self.is_maximised = not self.is_maximised


def _rows(region: Region, share: float) -> tuple[Region, Region]:
    return region.split_horizontal(round(region.height * share))


def arrange(area: Region, order: PaneOrder) -> dict[str, Region]:
    latest = order.latest
    if order.is_maximised:
        return {order.active: area}
    if area.width >= _LARGE[0] and area.height >= _LARGE[1]:
        left, rest = area.split_vertical(42)
        (ops, left), (kernels, rest) = _rows(left, 0.25), _rows(rest, 0.42)
        cbs, cores = left.split_horizontal(-16)
        tiles, right = rest.split_vertical(-max(area.width * 27 // 100, 52))
        upper, lower = _rows(right, 0.45)
        shared = {latest("findings", "output"): upper, latest("memory", "why"): lower}
        return {"ops": ops, "cbs": cbs, "cores": cores, "kernels": kernels, "tiles": tiles} | shared
    reading = latest("findings", "why", "output", "memory")
    if area.width >= _MEDIUM[0] and area.height >= _MEDIUM[1]:
        left, rest = area.split_vertical(max(area.width // 4, 30))
        middle, right = rest.split_vertical(-max(area.width * 3 // 10, 36))
        (ops, cbs), (kernels, tiles) = _rows(left, 0.38), _rows(middle, 0.5)
        panes = {"ops": ops, "cbs": cbs, "kernels": kernels, "tiles": tiles}
        if area.height < 36 and latest("cores", reading) == reading:
            return panes | {reading: right}
        return panes | dict(zip(("cores", reading), right.split_horizontal(min(16, area.height - 8)), strict=True))
    if order.active == "output":
        return {"output": area}
    left, right = area.split_vertical(max(area.width * 2 // 5, min(32, area.width // 2)))
    kernels, tiles = _rows(right, 0.4 if order.active == "tiles" else 0.5)
    side = latest("ops", "cbs", "cores", "findings", "why", "memory")
    if side in ("ops", "cbs"):
        ops, cbs = _rows(left, 0.5 if order.active == "ops" else 0.36)
        return {"ops": ops, "cbs": cbs, "kernels": kernels, "tiles": tiles}
    return {side: left, "kernels": kernels, "tiles": tiles}
