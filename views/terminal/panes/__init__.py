"""One module a pane: a scene in, a sheet out."""
