"""The sliding window that convolution and pooling share. Images are [batch, height, width, channels]."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.errors import require
from engine.hardware.addresses import ceil_div
from engine.hosts.builtin.ops import layout, mover, padding, reshaping
from engine.hosts.builtin.ops.outputs import scratch
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import Layout


@dataclass(frozen=True)
class Axis:
    size: int
    kernel: int
    stride: int
    dilation: int
    before: int  # padding
    after: int
    rounds_up: bool

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        room = self.before + self.size + self.after - self.span
        count = (ceil_div(room, self.stride) if self.rounds_up else room // self.stride) + 1
        # A last window that would start in the padding is dropped.
        return count - 1 if self.rounds_up and (count - 1) * self.stride >= self.before + self.size else count

    @property
    def padded(self) -> int:
        return max(self.before + self.size + self.after, (self.outputs - 1) * self.stride + self.span)


@dataclass(frozen=True)
class Window:
    batch: int
    down: Axis
    across: Axis
    channels: int

    @classmethod
    def of(
        cls,
        image: Sequence[int],
        kernel: Sequence[int],
        stride: Sequence[int],
        pads: Sequence[int],
        dilation: Sequence[int],
        rounds_up: bool = False,
    ) -> "Window":
        """`pads` is (rows, columns), or (top, bottom, left, right)."""
        batch, height, width, channels = map(operator.index, image)
        if not len(kernel) == len(stride) == len(dilation) == 2 or len(pads) not in (2, 4):
            raise TypeError("kernel_size, stride and dilation are pairs, and padding is a pair or four numbers")
        require(
            min(*image, *kernel, *stride, *dilation) > 0 <= min(pads), "Sizes, strides and dilations must be positive"
        )
        top, bottom, left, right = pads if len(pads) == 4 else (pads[0], pads[0], pads[1], pads[1])
        down = Axis(height, kernel[0], stride[0], dilation[0], top, bottom, rounds_up)
        across = Axis(width, kernel[1], stride[1], dilation[1], left, right, rounds_up)
        require(min(down.outputs, across.outputs) > 0, f"The kernel {list(kernel)} is larger than the padded image")
        return cls(batch, down, across, channels)

    @property
    def image(self) -> tuple[int, int, int, int]:
        return self.batch, self.down.size, self.across.size, self.channels

    @property
    def places(self) -> tuple[int, int, int]:
        return self.batch, self.down.outputs, self.across.outputs

    @property
    def taps(self) -> int:
        return self.down.kernel * self.across.kernel

    def for_torch(self, torch: Any, x: Any, fill: float) -> Any:
        """The padded image, with its channels first."""
        pads = [
            side for axis in (self.across, self.down) for side in (axis.before, axis.padded - axis.before - axis.size)
        ]
        return torch.nn.functional.pad(x.reshape(self.image).permute(0, 3, 1, 2), pads, value=fill)

    def check(self, tensor: Tensor) -> None:
        require(
            tensor.shape and tensor.shape[-1] == self.channels and tensor.spec.volume == math.prod(self.image),
            f"The input, {list(tensor.shape)}, does not hold images of {list(self.image)} with the channels last",
        )

    def _pixels(self, tensor: Tensor, fill: float) -> tuple[Tensor, list[int], list[int]]:
        """The padded image with one pixel a row, and the rows from one place to the next and one tap to the next."""
        rows = layout.as_rows(tensor)
        rows = reshaping.reshaped(rows, scratch(rows, self.image))
        down, across = self.down, self.across
        shape = (self.batch, down.padded, across.padded, self.channels)
        if shape != self.image:
            rows = padding.pad_rows(rows, (0, down.before, across.before, 0), scratch(rows, shape), fill)
        places = [down.padded * across.padded, down.stride * across.padded, across.stride]
        return rows, places, [down.dilation * across.padded, across.dilation]

    def patches(self, tensor: Tensor) -> Tensor:
        """Tiles with a row for each place, that holds every channel of every tap."""
        pixels, places, taps = self._pixels(tensor, 0)
        output = allocate(scratch(pixels, [1, 1, math.prod(self.places), self.taps * self.channels]), pixels.home)
        _, height, width = self.places
        together = self.across.kernel if self.across.dilation == 1 else 1
        parts = [
            mover.runs(
                (*self.places, together * self.channels),
                mover.Box(pixels, places, row * taps[0] + column * taps[1]),
                mover.Box(output, [height * width, width, 1], 0, (row * self.across.kernel + column) * self.channels),
            )
            for row in range(self.down.kernel)
            for column in range(0, self.across.kernel, together)
        ]
        return layout.as_tiles(mover.move("patches", parts, [pixels], output))

    def layers(self, tensor: Tensor, fill: float) -> Tensor:
        """Tiles of [taps, 1, places, channels]: for each tap, the pixel that it sees from each place."""
        pixels, places, taps = self._pixels(tensor, fill)
        sizes = (self.down.kernel, self.across.kernel, *self.places, self.channels)
        output = allocate(scratch(pixels, sizes, layout=Layout.ROW_MAJOR), pixels.home)
        mover.move(
            "windows", [mover.runs(sizes, mover.Box(pixels, [*taps, *places]), mover.box(output))], [pixels], output
        )
        shape = [self.taps, 1, math.prod(self.places), self.channels]
        return reshaping.reshaped(output, scratch(output, shape, layout=Layout.TILE))
