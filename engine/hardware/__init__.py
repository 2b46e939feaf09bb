"""Facts about the chips: cores, number formats, tiles and arithmetic."""
