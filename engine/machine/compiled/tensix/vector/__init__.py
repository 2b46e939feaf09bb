"""The vector unit, or SFPU: 32 lanes that cover the even or the odd columns of four rows of DST."""
