"""Where the panes go on a screen of a given size. Panes that share a place take turns: the last one used is shown."""

from collections.abc import Callable

from textual.geometry import Region

_MEDIUM, _LARGE = (112, 22), (176, 36)  # The least columns and rows for the panes.
_WIDE_OPS = 100  # While the ops pane is active, it has room for all its columns.
_LEAST_ROWS = 6  # A lower pane would show nothing useful.
_CORES_ROWS, _MESH_ROWS = 16, 4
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


def arrange(
    area: Region, order: PaneOrder, rows_for_finding: Callable[[int], int], has_mesh: bool = False
) -> dict[str, Region]:
    """`rows_for_finding` gives the height that the chosen finding needs at a width. While active, it gets that."""
    rows_for_cores = _CORES_ROWS + _MESH_ROWS * has_mesh

    def needed(width: int) -> int:
        return rows_for_finding(width) if order.active == "findings" else 0

    if order.is_maximised:
        return {order.active: area}
    if area.width >= _LARGE[0] and area.height >= _LARGE[1]:
        return _large(area, order, needed, rows_for_cores)
    if area.width >= _MEDIUM[0] and area.height >= _MEDIUM[1]:
        return _medium(area, order, needed, rows_for_cores)
    return _small(area, order, needed)


def _wide_ops(area: Region, width: int) -> dict[str, Region]:
    ops, rest = area.split_vertical(width)
    kernels, tiles = _rows(rest, 0.5)
    return {"ops": ops, "kernels": kernels, "tiles": tiles}


def _large(area: Region, order: PaneOrder, needed: Callable[[int], int], rows_for_cores: int) -> dict[str, Region]:
    if order.active == "ops":
        return _wide_ops(area, _WIDE_OPS)
    left, rest = area.split_vertical(42)
    (ops, left), (kernels, rest) = _rows(left, 0.25), _rows(rest, 0.42)
    cbs, cores = left.split_horizontal(-rows_for_cores)
    tiles, right = rest.split_vertical(-max(area.width * 27 // 100, 52))
    panes = {"ops": ops, "cbs": cbs, "cores": cores, "kernels": kernels, "tiles": tiles}
    height, lower = max(round(right.height * 0.45), needed(right.width)), order.latest("memory", "why", "stack")
    if height > right.height - _LEAST_ROWS or order.active in ("why", "stack"):
        return panes | {order.active: right}
    return panes | dict(zip((order.latest("findings", "output"), lower), right.split_horizontal(height), strict=True))


def _medium(area: Region, order: PaneOrder, needed: Callable[[int], int], rows_for_cores: int) -> dict[str, Region]:
    reading = order.latest("findings", "why", "output", "memory", "stack")
    left, rest = area.split_vertical(max(area.width // 4, 30))
    middle, right = rest.split_vertical(-max(area.width * 3 // 10, 36))
    (ops, cbs), (kernels, tiles) = _rows(left, 0.38), _rows(middle, 0.5)
    if order.active == "ops":
        return _wide_ops(area, area.width // 2)
    panes = {"ops": ops, "cbs": cbs, "kernels": kernels, "tiles": tiles}
    cores, lower = right.split_horizontal(min(rows_for_cores, area.height - 8))
    if needed(right.width) > right.height:
        return _finding_across(area, needed(area.width))
    if needed(right.width) > lower.height or (area.height < 36 and order.latest("cores", reading) == reading):
        return panes | {reading: right}
    return panes | {"cores": cores, reading: lower}


def _small(area: Region, order: PaneOrder, needed: Callable[[int], int]) -> dict[str, Region]:
    if order.active == "output":
        return {"output": area}
    left, right = area.split_vertical(max(area.width * 2 // 5, min(32, area.width // 2)))
    if needed(left.width) > left.height:
        return _finding_across(area, needed(area.width))
    if order.active == "ops":
        left, right = area.split_vertical(area.width // 2)
    kernels, tiles = _rows(right, 0.4 if order.active == "tiles" else 0.5)
    side = order.latest("ops", "cbs", "cores", "findings", "why", "memory", "stack")
    if side == "stack" and order.active != "tiles":
        return {side: left, "kernels": right}
    if side in ("ops", "cbs") and order.active != "ops":
        ops, cbs = _rows(left, 0.36)
        return {"ops": ops, "cbs": cbs, "kernels": kernels, "tiles": tiles}
    return {side: left, "kernels": kernels, "tiles": tiles}


def _finding_across(area: Region, height: int) -> dict[str, Region]:
    """A finding too long for a column takes the whole width."""
    if height > area.height - _LEAST_ROWS:
        return {"findings": area}
    findings, rest = area.split_horizontal(height)
    kernels, tiles = rest.split_vertical(area.width // 2 - 1)
    return {"findings": findings, "kernels": kernels, "tiles": tiles}
