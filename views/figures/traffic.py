"""The bytes that a launch moves, on the chip's grid: each NoC's links, and what each core and DRAM bank takes in."""

from matplotlib.figure import Figure

from engine.hardware.cores import CoreCoord
from engine.timing.estimates import BUILT_IN, Account, card_launches
from engine.timing.floor_plan import ALONG_COLUMN, ALONG_ROW, ENTRY, EXIT, NOCS, floor_plan, link_at, link_name
from views import palette
from views.data.choices import no_kernel_at, op_title, require_kernels
from views.errors import NotApplicable
from views.figures.sheet import BODY, FAINT, INK, LEFT, MUTED, ROOM, TINY, Box, Point, Sheet, Stroke
from views.figures.subject import Subject
from views.palette import Look
from views.text import count
from views.timing import wording

_GAP, _TILE_SHARE = 24.0, 0.62
_BUSY, _IDLE = Look("core with transfers on this NoC", "#AAD9F4", ""), Look("other core", "#ECECEC", "")
_BANK = Look("DRAM bank", "#80CEB9", "")
_LOADS = ((0.25, palette.GREY, 0.8), (0.5, palette.BLUE, 1.8), (0.75, palette.ORANGE, 3.0), (1, palette.VERMILION, 4.4))


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    require_kernels(recording, op)
    launches = card_launches(recording, op)
    if not launches:
        raise NotApplicable(BUILT_IN)
    launch = max(launches, key=lambda one: one.steps) if subject.step is None else op.launch_at(subject.step)
    if launch is None or launch not in launches:
        raise no_kernel_at(op, subject.step, launches)
    account = Account(recording.chip, launch)
    facts = account.facts
    if not facts.links:
        raise NotApplicable(f"{op_title(op)} makes no transfer in {account.launch.name}.")
    busiest = max(facts.links, key=facts.links.__getitem__)
    is_chip_named = subject.on_chip is not None or subject.core is not None
    shown = op.chip if is_chip_named else link_at(floor_plan(account.chip), busiest).chip
    sheet = subject.sheet(f"Traffic on the chip: {account.launch.name}", shown)
    most = facts.links[busiest][0]
    sheet.paragraph(
        f"{count(sum(facts.sizes.values()), 'transfer')}. The busiest link is {link_name(account.chip, busiest)}, with "
        f"{wording.size_text(most)}. A tile shows the KiB that enter and leave it, which are exact. "
        "The routes are estimates, since cards differ in which cores they have lost."
        + f" This is chip {shown}."
        * (account.chip.count > 1)
    )
    if not account.reason:
        sheet.paragraph(f"An estimated {wording.duration(account.time.ns)}, {wording.bound_text(account)}.")
    top, width = sheet.y + 22, (ROOM - _GAP) / NOCS
    for noc, ways in enumerate(("right, and then down", "up, and then left")):
        sheet.text(LEFT + noc * (width + _GAP), top - 10, f"NoC {noc} goes {ways}", BODY, bold=True)
        sheet.y = _draw_noc(sheet, account, shown, subject.core, noc, (LEFT + noc * (width + _GAP), top), width, most)
    sheet.legend()
    return sheet.finish()


def _draw_noc(
    sheet: Sheet,
    account: Account,
    shown: int,
    marked: CoreCoord | None,
    noc: int,
    corner: Point,
    width: float,
    most: int,
) -> float:
    """It gives the height at which it ends."""
    chip, floor = account.chip, floor_plan(account.chip)
    across, down = width / floor.width, min(width / floor.width, 32.0) + 2
    links = {link_at(floor, number): own[0] for number, own in account.facts.links.items()}
    sizes = {link[2:]: size for link, size in links.items() if link[:2] == (shown, noc)}

    def at(x: float, y: float) -> Point:
        return corner[0] + (x + 0.5) * across, corner[1] + (y + 0.5) * down

    tiles: dict[Look, list[Box]] = {_BUSY: [], _IDLE: [], _BANK: []}
    halves = {}
    for node in (*(chip.node_of[core] for core in chip.cores), *chip.dram_nodes):
        y, x = divmod(int(floor.routers[noc, node]), floor.width)
        size, (middle_x, middle_y) = sizes.get((x, y, ENTRY), 0) + sizes.get((x, y, EXIT), 0), at(x, y)
        tile_width = max(across * _TILE_SHARE, 19)
        box = Box(middle_x - tile_width / 2, middle_y - down / 4, tile_width, down / 2)
        tiles[_BANK if node in chip.dram_nodes else _BUSY if size else _IDLE].append(box)
        if marked is not None and node == chip.node_of[marked.on_chip(0)]:
            sheet.box(box.grown(2), edge=Stroke(f"core {marked}", INK, 1.2), name=f"core-on-noc-{noc}")
        halves[x, y] = box.width / 2 / across, box.height / 2 / down
        if size:
            wordings = (f"{size / 1024:.0f}" if size >= 1024 else "<1", f"{size / 2**20:.0f}M")
            sheet.label(box.grown(1.5), *wordings, size=TINY - 1)
    for look, boxes in tiles.items():
        sheet.areas(boxes, look)
    step, lower = 1 - 2 * noc, 0.0
    for share, colour, thickness in _LOADS:
        lines = []
        for (x, y, way), size in sizes.items():
            if way in (ALONG_ROW, ALONG_COLUMN) and lower < size / most <= share:
                dx, dy, axis = (step, 0, 0) if way == ALONG_ROW else (0, step, 1)
                # A link that wraps round the torus is drawn as two stubs.
                for (end_x, end_y), sign in (((x, y), 1), (((x + dx) % floor.width, (y + dy) % floor.height), -1)):
                    reaches = (halves.get((end_x, end_y), (0, 0))[axis], 0.5)
                    lines.append([at(end_x + sign * dx * reach, end_y + sign * dy * reach) for reach in reaches])
        label = f"link with up to {wording.size_text(share * most)}"
        sheet.lines(lines, Stroke(label, colour, thickness), f"links-{noc}-{share}")
        lower = share
    sheet.box(Box(*corner, width, down * floor.height), edge=Stroke("", FAINT, 0.5))
    for x in range(floor.width):
        sheet.text(at(x, 0)[0], corner[1] + down * floor.height + 7, str(x), TINY, align="center", colour=MUTED)
    for y in range(floor.height):
        sheet.text(corner[0] - 3, at(0, y)[1], str(y), TINY, align="right", colour=MUTED)
    return corner[1] + down * floor.height + 12
