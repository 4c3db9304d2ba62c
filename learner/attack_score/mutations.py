"""Other spellings of a text: its case, its spacing, comments, and encodings."""

import re
from collections.abc import Callable
from random import Random
from urllib.parse import quote, quote_plus

from .features import TO_FULL_WIDTH

Mutation = Callable[[str, Random], str]

MARK = re.compile(r"[!-/:-@\[-`{-~]")


def some(
    pattern: str | re.Pattern[str], change: Mutation, text: str, random: Random
) -> str:
    """Changes the matches of a pattern: all of them, or each by chance."""
    chance = random.choice([0.3, 0.6, 1, 1])

    def replace(found: re.Match[str]) -> str:
        return change(found[0], random) if random.random() < chance else found[0]

    return re.sub(pattern, replace, text)


def replacing(pattern: str, *choices: str) -> Mutation:
    """Puts one of `choices` for matches of `pattern`. In a choice, § is the match."""

    def mutate(text: str, random: Random) -> str:
        choice = random.choice(choices)
        return some(pattern, lambda it, _: choice.replace("§", it), text, random)

    return mutate


def splitting(*fillers: str) -> Mutation:
    """Puts one of `fillers` inside words."""

    def split(word: str, random: Random) -> str:
        at = random.randrange(1, len(word))
        return word[:at] + random.choice(fillers) + word[at:]

    return lambda text, random: some("[A-Za-z]{2,}", split, text, random)


def case(text: str, random: Random) -> str:
    return some("[a-z]", lambda it, _: it.upper(), text, random)


def url_encoding(text: str, random: Random) -> str:
    return quote_plus(text) if random.random() < 0.4 else quote(text)


def escapes(text: str, random: Random) -> str:
    forms = ["%{:02X}", "%25{:02x}", "%u{:04x}", "&#{};", "&#x{:x};", "&#{:07}"]
    form = random.choice([*forms, "\\x{:02x}", "\\u{:04x}"])
    pattern = random.choice([MARK, MARK, re.compile("[ -~]")])
    return some(pattern, lambda it, _: form.format(ord(it)), text, random)


def full_width(text: str, random: Random) -> str:
    return some(MARK, lambda it, _: chr(ord(it) + TO_FULL_WIDTH), text, random)


def json_string(text: str, _: Random) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


ENCODINGS: list[Mutation] = [case, url_encoding, escapes, full_width, json_string]
BY_KIND: dict[str, list[Mutation]] = {
    "sqli": [
        replacing(
            " ", "/**/", "/*x*/", "+", "\n", "\t", "\xa0", "#\n", "--\n", "/*!*/"
        ),
        replacing(r"\b[a-z]{4,}\b", "/*!§*/", "/*!50000§*/", "/*!12345 §*/"),
        replacing(r"[(),=;]", " §", "§ ", " § ", "/**/§"),
        replacing(r" (?=[('\"@`])|(?<=[)'\"`]) ", ""),
        replacing(r"[(),]", " 1.e§", "§1.e", "1e1§"),
        replacing("'", '"', '"', "`", "\\'", "’"),
    ],
    "xss": [
        replacing(" ", "/", "\n", "\t", "+", "\0", "//", "\x0b"),
        replacing(r"[=(]", " §", "§ ", " § ", "\n§", "/**/§"),
        replacing(r"['\"]", "'", '"', "`", ""),
        replacing(r"javascript|vbscript", "java\tscript", "j\navascript", "\x01§"),
        splitting("\t", "\n", "\0", "\\", "/**/", "&#x0D;"),
        replacing(r">$", "", "//", " "),
    ],
    "rce": [
        replacing(" ", "${IFS}", "$IFS$9", "\t", "+", "<", "$IFS", ","),
        replacing(r"[;|&]+", " §", "§ ", " § "),
        splitting("''", '""', "\\", "$@", "${x}", "$()", "^", "'", '"'),
    ],
}


def disguise(attack: str, kind: str, random: Random) -> str:
    for mutation in BY_KIND[kind]:
        if random.random() < 0.13:
            attack = mutation(attack, random)
    return encode(attack, random)


def fragment(attack: str, random: Random) -> str:
    """Parsers cut a value at = & and ;, and a probe may stop anywhere. Most of it stays."""
    cuts = [it.start() for it in MARK.finditer(attack)] or [0]
    at = random.choice([it for it in cuts if attack[it] in "=&;"] * 3 + cuts)
    longer = max(attack[: at + (attack[at] not in "=&;")], attack[at + 1 :], key=len)
    return longer if len(longer) >= 10 else attack


def encode(text: str, random: Random) -> str:
    """Benign text gets these too, so that an encoding alone tells nothing."""
    return random.choice(ENCODINGS)(text, random) if random.random() < 0.2 else text
