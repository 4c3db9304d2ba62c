"""Reads the files in grammars/, and makes texts from them.

A rule is a line `NAME:`, and then its alternatives, one on each indented line or
several with ` ¦ ` between them. In those, ⟨NAME⟩ is a text of that rule, ⟨NAME?⟩ one or
none, and ⟨NAME*⟩ up to four. ␣ is a space at either end, ↵ a line break, ∅ nothing,
and ◊ the place for an attack.
`family NAME:` begins a rule that samples start from, and `held-out NAME:` one that
training never sees.
"""

import re
from collections.abc import Callable
from pathlib import Path
from random import Random

FOLDER = Path(__file__).parent / "grammars"
REFERENCE = re.compile(r"⟨([\w-]+)([?*]?)⟩")
SIGNS = str.maketrans({"␣": " ", "↵": "\n", "∅": "", "◊": "\0"})
# Below this depth, a rule takes its first alternative, which must not recurse.
DEEPEST = 7

Generators = dict[str, Callable[[], str]]


class Grammar:
    def __init__(self, name: str, random: Random, generators: Generators) -> None:
        self.random, self.generators = random, generators
        self.rules: dict[str, list[str]] = {}
        self.families: list[str] = []
        self.held_out: list[str] = []
        for file in ("words", name):
            self.read(FOLDER / f"{file}.txt")

    def read(self, file: Path) -> None:
        alternatives: list[str] = []
        for line in file.read_text("utf-8").splitlines():
            if line.startswith(" "):
                alternatives += line.strip().translate(SIGNS).split(" ¦ ")
            elif line and not line.startswith("#"):
                role, _, name = line.removesuffix(":").rpartition(" ")
                if name in self.rules or name in self.generators:
                    raise ValueError(f"{file}: {name} is defined twice")
                alternatives = self.rules[name] = []
                if role:
                    roles = {"family": self.families, "held-out": self.held_out}
                    roles[role].append(name)

    def text(self, name: str, depth: int = 0) -> str:
        if name in self.generators:
            return self.generators[name]()

        def expand(reference: re.Match[str]) -> str:
            most = {"?": 1, "*": 4}.get(reference[2])
            count = self.random.randint(0, most) if most else 1
            if most and depth > DEEPEST:
                return ""
            return "".join(self.text(reference[1], depth + 1) for _ in range(count))

        choices = self.rules[name]
        chosen = choices[0] if depth > DEEPEST else self.random.choice(choices)
        return REFERENCE.sub(expand, chosen)
