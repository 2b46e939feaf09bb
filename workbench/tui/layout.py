"""Where the panes go on a screen of a given size. Panes that share a place take turns: the last one used is shown."""

from collections.abc import Sequence

from textual.geometry import Region

_MEDIUM, _LARGE = (112, 22), (176, 36)  # the least columns and rows for the panes


def _rows(region: Region, share: float) -> tuple[Region, Region]:
    return region.split_horizontal(round(region.height * share))


def arrange(area: Region, recent: Sequence[str], maximised: bool) -> dict[str, Region]:
    """`recent` names every pane, the active one first."""

    def latest(*names: str) -> str:
        return min(names, key=recent.index)

    if maximised:
        return {recent[0]: area}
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
    if recent[0] == "output":
        return {"output": area}
    left, right = area.split_vertical(max(area.width * 2 // 5, min(32, area.width // 2)))
    kernels, tiles = _rows(right, 0.4 if recent[0] == "tiles" else 0.5)
    side = latest("ops", "cbs", "cores", "findings", "why", "memory")
    if side in ("ops", "cbs"):
        ops, cbs = _rows(left, 0.5 if recent[0] == "ops" else 0.36)
        return {"ops": ops, "cbs": cbs, "kernels": kernels, "tiles": tiles}
    return {side: left, "kernels": kernels, "tiles": tiles}
