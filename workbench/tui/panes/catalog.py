"""The panes, by the key that goes to each."""

from workbench.tui.panes.cbs_pane import CbsPane
from workbench.tui.panes.cores_pane import CoresPane
from workbench.tui.panes.findings_pane import FindingsPane
from workbench.tui.panes.kernels_pane import KernelsPane
from workbench.tui.panes.memory_pane import MemoryPane
from workbench.tui.panes.ops_pane import OpsPane
from workbench.tui.panes.output_pane import OutputPane
from workbench.tui.panes.pane import Pane
from workbench.tui.panes.stack_pane import StackPane
from workbench.tui.panes.tiles_pane import TilesPane
from workbench.tui.panes.why_pane import WhyPane

PANES: dict[str, type[Pane]] = {
    "1": OpsPane,
    "2": KernelsPane,
    "3": TilesPane,
    "4": CbsPane,
    "5": CoresPane,
    "6": MemoryPane,
    "7": FindingsPane,
    "8": WhyPane,
    "9": OutputPane,
    "K": StackPane,
}
