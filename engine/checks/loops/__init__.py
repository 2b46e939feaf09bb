"""The passes over every action of a launch. They write notes, and the modules above put the notes into words."""
