"""From values to the 3-grams of their windows: the twin of waf-core/score."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

Numbers = NDArray[np.int64]

EDGE, LETTER, DIGIT, SPACE, NEWLINE, CONTROL, HIGH, FIRST_MARK = 0, 1, *range(27, 33)
SYMBOL_BITS = 6
# Set in the 3-grams of the shape.
SHAPE = 1 << 3 * SYMBOL_BITS
# A window is two neighbouring blocks of this many symbols.
BLOCK = 24
# Beyond these, padding does nothing for an attack.
MOST_DOUBLINGS = 4

ENTITIES = {
    b"amp": "&",
    b"apos": "'",
    b"colon": ":",
    b"grave": "`",
    b"gt": ">",
    b"lpar": "(",
    b"lt": "<",
    b"nbsp": " ",
    b"newline": "\n",
    b"quot": '"',
    b"rpar": ")",
    b"sol": "/",
    b"tab": "\t",
}
# What may follow each byte that starts an escape. The group's name says how to read it.
ESCAPES = {
    ord(start): re.compile(pattern, re.IGNORECASE)
    for start, pattern in {
        "%": rb"(?P<hex>[0-9a-f]{2})|u(?P<hex4>[0-9a-f]{4})",
        "\\": rb"x(?P<hex>[0-9a-f]{2})|u(?P<hex4>[0-9a-f]{4})",
        "&": rb"#x(?P<hex>[0-9a-f]{1,7});?|#(?P<decimal>[0-9]{1,7});?|(?P<name>"
        + b"|".join(ENTITIES)
        + b");",
        "\xef": rb"(?P<wide>\xbc[\x81-\xbf]|\xbd[\x80-\x9e])",
    }.items()
}
ESCAPE_START = re.compile(b"[%s]" % re.escape(bytes(ESCAPES)))
FULL_WIDTH, TO_FULL_WIDTH = range(0xFF01, 0xFF5F), 0xFEE0


def unescaped(escape: re.Match[bytes]) -> int:
    """The byte that an escape stands for. Any high byte will do for a larger code."""
    text = escape[escape.lastindex or 0]
    if escape.lastgroup == "name":
        return ord(ENTITIES[text.lower()])
    if escape.lastgroup == "wide":
        code = ord((b"\xef" + text).decode())
    else:
        code = int(text, 10 if escape.lastgroup == "decimal" else 16)
    return code - TO_FULL_WIDTH if code in FULL_WIDTH else min(code, 0x80)


def decode(value: bytes) -> bytes:
    """Undoes escapes. What one stands for may start another, as in %2527."""
    plain, at = bytearray(), 0
    while start := ESCAPE_START.search(value, at):
        plain += value[at : start.start()]
        byte, at = value[start.start()], start.end()
        while byte in ESCAPES and (escape := ESCAPES[byte].match(value, at)):
            byte, at = unescaped(escape), escape.end()
        plain.append(byte)
    return bytes(plain) + value[at:]


def symbol(byte: int) -> int:
    character = chr(byte)
    if byte >= 0x80:
        return HIGH
    if character.isalpha():
        return LETTER + ord(character.lower()) - ord("a")
    if character in string.punctuation:
        return FIRST_MARK + string.punctuation.index(character)
    kinds = {string.digits: DIGIT, " \t\v\f": SPACE, "\r\n": NEWLINE}
    return next((kind for all_, kind in kinds.items() if character in all_), CONTROL)


SYMBOLS = bytes(map(symbol, range(256)))


def repeats(symbols: Numbers, kinds: list[int]) -> NDArray[np.bool_]:
    """Which symbols only continue a run of one of these kinds."""
    is_same: NDArray[np.bool_] = symbols == np.roll(symbols, 1)
    return is_same & np.isin(symbols, kinds)


def trigrams(symbols: Numbers) -> Numbers:
    """The 3-gram that ends at each symbol. None reaches back past an edge."""
    last, before = np.roll(symbols, 1), np.roll(symbols, 2)
    before[last == EDGE] = EDGE
    return (before << SYMBOL_BITS | last) << SYMBOL_BITS | symbols


@dataclass
class Windows:
    """The windows of many values."""

    # A row for each window, and a column for each possible 3-gram.
    counts: csr_matrix
    # The row of each value's first window.
    starts: Numbers

    def lengths(self) -> Numbers:
        """How many windows each value has."""
        return np.diff(self.starts, append=self.counts.shape[0])

    def doublings(self) -> Numbers:
        """Each doubling of a value's windows doubles the chance that one misleads."""
        doublings: Numbers = np.log2(self.lengths()).astype(np.int64)
        return np.minimum(doublings, MOST_DOUBLINGS)

    @staticmethod
    def of(values: Sequence[bytes]) -> "Windows":
        text = b"".join(decode(value).translate(SYMBOLS) + b"\0" for value in values)
        symbols = np.frombuffer(text, np.uint8).astype(np.int64)
        symbols = symbols[~repeats(symbols, [SPACE, NEWLINE, HIGH])]
        is_letter = ((symbols >= LETTER) & (symbols < DIGIT)) | (symbols == HIGH)
        shape = np.where(is_letter, LETTER, symbols)
        is_new = ~repeats(shape, [LETTER, DIGIT])

        lengths = np.diff(np.flatnonzero(symbols == EDGE), prepend=-1)
        blocks = -(-lengths // BLOCK)
        block = np.repeat(offsets(blocks), lengths) + places(lengths) // BLOCK
        rows = np.concatenate([block, block[is_new]])
        grams = np.concatenate([trigrams(symbols), SHAPE | trigrams(shape[is_new])])
        ones = np.ones(len(rows), np.float32)
        # The last row stays empty, to pair with the block of a short value.
        by_block = csr_matrix((ones, (rows, grams)), (blocks.sum() + 1, 2 * SHAPE))

        windows = np.maximum(blocks - 1, 1)
        first = np.repeat(offsets(blocks), windows) + places(windows)
        second = np.where(np.repeat(blocks, windows) > 1, first + 1, blocks.sum())
        return Windows(by_block[first] + by_block[second], offsets(windows))


def offsets(lengths: Numbers) -> Numbers:
    """Where each of these runs starts, laid end to end."""
    return np.cumsum(lengths) - lengths


def places(lengths: Numbers) -> Numbers:
    """The place of each item within its run."""
    return np.arange(lengths.sum()) - np.repeat(offsets(lengths), lengths)
