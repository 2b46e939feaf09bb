"""The order of a multicast's corners. NoC 0 runs towards higher coordinates and NoC 1 towards lower ones."""

Corners = tuple[int, int, int, int]  # The x and y of the first, and then of the last.


def corners_of(first_node: int, last_node: int) -> Corners:
    return first_node & 63, first_node >> 6, last_node & 63, last_node >> 6


def in_order(corners: Corners, noc: int) -> Corners:
    (x0, x1), (y0, y1) = (sorted(corners[axis::2], reverse=bool(noc)) for axis in range(2))
    return x0, y0, x1, y1


def out_of_order(doer: str, corners: Corners, noc: int) -> tuple[str, str, str]:
    """The kind, the words and the advice of the finding."""
    what = (
        f"{doer} goes from {corners[:2]} to {corners[2:]} on NoC {noc}, which runs the other way. It wraps round the "
        "chip, reaches other cores than it counts on, and the next write barrier never ends."
    )
    right = ", ".join(map(str, in_order(corners, noc)))
    advice = f"On NoC {noc} the {'high' if noc else 'low'} corner comes first: get_noc_multicast_addr({right}, …)."
    return "out-of-bounds", what, advice
