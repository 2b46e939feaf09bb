"""The chip that ttnn boots, and the stand-ins through which it reaches that chip."""
