"""The panes in the order of their number keys."""

from workbench.tui.panes.machine import BuffersPane, CoresPane, MemoryPane, TilesPane
from workbench.tui.panes.pane import Pane
from workbench.tui.panes.program import KernelsPane, OpsPane, OutputPane
from workbench.tui.panes.reasons import FindingsPane, WhyPane

PANES: dict[int, type[Pane]] = dict(
    enumerate(
        (OpsPane, KernelsPane, TilesPane, BuffersPane, CoresPane, MemoryPane, FindingsPane, WhyPane, OutputPane), 1
    )
)
