"""The picker, the debugger, two runs side by side, and the dialogs over them."""
