"""The quantised model: its arithmetic, which is the core's, and its file."""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from .features import BLOCK, Numbers, Windows

Floats = NDArray[np.float32]

MAGIC, FORMAT = b"WEIRSCOR", 1
HEAD = struct.Struct("<8sII")
UNITS = 64
OUTPUTS = ("overall", "sqli", "xss", "rce")
CLEANEST = 99
# With these, no sum overflows: 16 bits for a unit, and 32 for an output.
MOST_WEIGHT, MOST_BIAS, MOST_OUTPUT_WEIGHT = 127, 127 * 4 * BLOCK, 511
# The type in the file of each field of a model.
TYPES = ("<u4", "i1", "<i2", "<i2", "<i4", "<i4", "<i4")


@dataclass
class Model:
    # The 3-grams that it knows, ascending, and the weights of each for the units.
    grams: Numbers
    weights: Numbers
    biases: Numbers
    # A row for each output.
    output_weights: Numbers
    output_biases: Numbers
    # One number, taken off the outputs for each doubling of the windows.
    discount: Numbers
    # Ascending. Each that an output reaches takes a point off its score.
    cuts: Numbers

    @staticmethod
    def quantised(
        grams: Numbers, weights: list[Floats], biases: list[Floats]
    ) -> "Model":
        """From a network whose outputs are the log-odds of an attack."""
        # A rectified unit can be scaled freely, if the next layer undoes it.
        peaks = np.maximum(
            abs(weights[0]).max(axis=0) / MOST_WEIGHT, abs(biases[0]) / MOST_BIAS
        )
        steps = np.maximum(peaks, 1e-9)
        output_weights = weights[1].T * steps
        scale = MOST_OUTPUT_WEIGHT / abs(output_weights).max()
        chances = (np.arange(1, CLEANEST) + 0.5) / 100
        parts = [
            weights[0] / steps,
            biases[0] / steps,
            output_weights * scale,
            biases[1] * scale,
            np.log([2]) * scale,
            np.log(chances / (1 - chances)) * scale,
        ]
        return Model(grams, *(np.rint(part).astype(np.int64) for part in parts))

    def scores(self, values: Sequence[bytes]) -> Numbers:
        """A row for each value, in the order of OUTPUTS."""
        windows = Windows.of(values)
        counts = windows.counts[:, self.grams].astype(np.int64)
        units = np.maximum(counts @ self.weights + self.biases, 0)
        outputs = units @ self.output_weights.T + self.output_biases
        worst = np.maximum.reduceat(outputs, windows.starts)
        worst -= self.discount * windows.doublings()[:, None]
        worst[:, 0] = worst.max(axis=1)
        return CLEANEST - np.searchsorted(self.cuts, worst, side="right")

    def to_bytes(self) -> bytes:
        body = HEAD.pack(MAGIC, FORMAT, len(self.grams))
        for field, kind in zip(fields(self), TYPES, strict=True):
            body += getattr(self, field.name).astype(kind).tobytes()
        return body + hashlib.sha256(body).digest()

    @staticmethod
    def from_bytes(file: bytes) -> "Model":
        body, checksum = file[:-32], file[-32:]
        if hashlib.sha256(body).digest() != checksum:
            raise ValueError("it is not a model, or is damaged")
        magic, format_, rows = HEAD.unpack_from(body)
        if (magic, format_) != (MAGIC, FORMAT):
            raise ValueError(f"it is not a model of format {FORMAT}")
        outputs = len(OUTPUTS)
        shapes = [
            rows,
            (rows, UNITS),
            UNITS,
            (outputs, UNITS),
            outputs,
            1,
            CLEANEST - 1,
        ]
        parts, at = [], HEAD.size
        for shape, kind in zip(shapes, TYPES, strict=True):
            part = np.frombuffer(body, kind, int(np.prod(shape)), at)
            parts.append(part.astype(np.int64).reshape(shape))
            at += part.nbytes
        return Model(*parts)
