"""Reading back what ttnn has launched."""
