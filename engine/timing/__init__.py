"""From a launch's events to the time that it would take on a card. It changes no value and no finding."""
