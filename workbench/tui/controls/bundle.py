"""The controls of one debugger, joined up."""

from workbench.sources import Request
from workbench.tui.background import Background
from workbench.tui.controls.breakpoints import BreakpointControl
from workbench.tui.controls.display import DisplayControl
from workbench.tui.controls.edits import EditControl
from workbench.tui.controls.explanations import ExplanationControl
from workbench.tui.controls.movement import MovementControl
from workbench.tui.controls.runs import RunControl, SideBySide
from workbench.tui.controls.shrinking import ShrinkControl
from workbench.tui.controls.timing import TimingControl
from workbench.tui.controls.tour import TourControl
from workbench.tui.debugger import Debugger
from workbench.tui.keyed_screen import KeyedScreen


class Controls:
    def __init__(self, screen: KeyedScreen, debugger: Debugger, request: Request, side_by_side: SideBySide) -> None:
        self.background = Background(screen, debugger)
        shared = (screen, debugger, self.background)
        self.breakpoints = BreakpointControl(*shared)
        self.display = DisplayControl(*shared)
        self.explanations = ExplanationControl(*shared)
        self.movement = MovementControl(self.explanations)
        self.runs = RunControl(*shared, request, side_by_side)
        self.edits = EditControl(*shared)
        self.shrinking = ShrinkControl(self.runs)
        self.timing = TimingControl(*shared)
        self.tour = TourControl(self.runs, self.explanations)
