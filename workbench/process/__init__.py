"""A script shares tilescope's process. These keep its run whole, whatever it does to that process."""
