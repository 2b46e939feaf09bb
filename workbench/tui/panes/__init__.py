"""The debugger's panes: each shows one sheet, and gives the shared keys their meaning there."""
