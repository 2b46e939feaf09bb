"""What happened in one launch, as tables. This is the only boundary between running a program and explaining it."""
