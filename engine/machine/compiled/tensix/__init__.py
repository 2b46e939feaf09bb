"""The Tensix coprocessor, instruction by instruction: unpackers, matrix unit, vector unit and packers."""
