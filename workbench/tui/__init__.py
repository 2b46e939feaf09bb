"""The Textual app. What it draws and where its cursor can go are in views.terminal."""
