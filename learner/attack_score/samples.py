"""Makes labelled values. The labels come from the generators, and nobody has checked them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from . import recorded, tokens
from .grammar import Grammar
from .model import OUTPUTS
from .mutations import disguise, encode, fragment
from .packages import Packages

KINDS = OUTPUTS[1:]
# The share of attacks that stand within benign text.
EMBEDDED = 0.25
# The share of which only a part arrives as one value.
CUT = 0.15
# The share of benign values that are real, or made of real ones.
REAL = 0.35
REWORDED = 0.5
LONGEST = 600


@dataclass(frozen=True)
class Sample:
    value: bytes
    # The family of its grammar, and its kind of attack unless it is benign.
    family: str
    kind: str | None = None

    def is_of(self, output: str) -> bool:
        return self.kind is not None and output in ("overall", self.kind)


class Source:
    """Of the families and the packages' files: those for training, or the rest."""

    def __init__(self, seed: int, is_held_out: bool) -> None:
        self.random = random = Random(f"{seed} {is_held_out}")
        self.is_held_out = is_held_out
        made = tokens.generators(random) | Packages(random, is_held_out).generators()
        real = {it for values in recorded.requests(is_held_out) for it in values if it}
        self.real = sorted(real)
        made["recorded"] = self.recorded
        self.grammars = {kind: Grammar(kind, random, made) for kind in KINDS}
        self.harmless = Grammar("benign", random, made)

    def recorded(self) -> str:
        """A real value, or some part of a long one."""
        value = self.random.choice(self.real)
        start = self.random.randrange(max(len(value) - LONGEST, 0) + 1)
        value = value[start : start + LONGEST]
        return self.reworded(value) if self.random.random() < REWORDED else value

    def reworded(self, value: str) -> str:
        """The same shape with other words, for there are far more sites than are known."""

        def word(old: re.Match[str]) -> str:
            is_kept = self.random.random() < 0.4
            return old[0] if is_kept else self.harmless.text("stray-word")

        return re.sub("[A-Za-z]+", word, value)

    def attacks(self, count: int) -> Iterator[Sample]:
        for _ in range(count):
            kind = self.random.choice(KINDS)
            grammar = self.grammars[kind]
            families = grammar.held_out if self.is_held_out else grammar.families
            family = self.random.choice(families)
            text = disguise(grammar.text(family), kind, self.random)
            if not self.is_held_out and self.random.random() < CUT:
                text = fragment(text, self.random)
            elif not self.is_held_out and self.random.random() < EMBEDDED:
                text = self.harmless.text("setting").replace("\0", text, 1)
            yield Sample(text.encode(), family, kind)

    def benign(self, count: int, family: str | None = None) -> Iterator[Sample]:
        for _ in range(count):
            is_real = self.random.random() < REAL
            families = ["real"] if is_real else self.harmless.families
            chosen = family or self.random.choice(families)
            text = encode(self.harmless.text(chosen)[:LONGEST], self.random)
            yield Sample(text.encode(), chosen)


def marked(file: Path) -> Iterator[Sample]:
    """The values of an export of false positives."""
    for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        try:
            yield Sample(json.loads(line)["value"].encode(), "marked")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problem = 'expected a JSON object with a text as its "value"'
            raise ValueError(f"{file}:{number}: {problem}") from error
