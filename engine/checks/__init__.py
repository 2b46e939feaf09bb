"""The kernel checks. They read a launch's events, so they serve both kernel languages and both hosts."""
