"""Benign text from two pinned packages: Django (BSD-3-Clause) and Faker (MIT)."""

import ast
import re
import zlib
from functools import cached_property
from gettext import GNUTranslations
from pathlib import Path
from random import Random

import django
from faker import Faker

from .grammar import Generators

DJANGO = Path(django.__file__).parent
LOCALES = """ar_AA bn_BD cs_CZ de_DE el_GR en_GB en_IE en_IN en_US es_ES fa_IR fi_FI fr_FR
ga_IE he_IL hi_IN hu_HU id_ID it_IT ja_JP ko_KR nl_NL pl_PL pt_BR ru_RU sv_SE th_TH tr_TR
uk_UA vi_VN zh_CN""".split()


def is_held_out(name: str) -> bool:
    """One in six of the files, languages and hosts is."""
    return zlib.crc32(name.encode()) % 6 == 0


class Packages:
    """The part that is for training, or the part that is held out."""

    def __init__(self, random: Random, held_out: bool) -> None:
        self.random, self.held_out = random, held_out
        self.english = Faker("en_US")
        self.fakers = [Faker(it) for it in LOCALES if self.takes(it)]
        for faker in [self.english, *self.fakers]:
            faker.seed_instance(random.getrandbits(64))

    def generators(self) -> Generators:
        choose = self.random.choice

        def fake(*kinds: str) -> str:
            return str(getattr(choose(self.fakers), choose(kinds))())

        return {
            "word": self.english.word,
            "identifier": lambda: choose(self.identifiers),
            "english": lambda: self.stretch(self.documentation, " ", 60),
            "translation": lambda: self.stretch(self.translations, " ", 40),
            "foreign-word": lambda: choose(self.foreign_words),
            "code": lambda: self.stretch(self.sources, "\n", 6),
            "person": lambda: fake("name", "last_name", "first_name", "user_name"),
            "place": lambda: fake("address", "street_address", "city", "country"),
            "trade": lambda: fake("company", "job", "catch_phrase", "sentence"),
            "contact": lambda: fake("email", "phone_number", "iban", "ipv4", "ipv6"),
            "user-agent": self.english.user_agent,
            "media-type": self.english.mime_type,
            "time-zone": self.english.timezone,
            "password": lambda: self.english.password(self.random.randint(6, 20)),
        }

    def stretch(self, texts: list[list[str]], joint: str, longest: int) -> str:
        """Some neighbouring pieces of one text."""
        pieces = self.random.choice(texts)
        start = self.random.randrange(len(pieces))
        length = round(longest ** self.random.random())
        return joint.join(pieces[start : start + length]).strip()

    def takes(self, name: str) -> bool:
        return is_held_out(name) == self.held_out

    def files(self, suffix: str) -> list[str]:
        # Its database layer is largely SQL, which in a request is no benign text.
        paths = (it.relative_to(DJANGO) for it in sorted(DJANGO.rglob(f"*.{suffix}")))
        paths = (it for it in paths if not {"db", "locale", "i18n"} & set(it.parts))
        texts = (
            (DJANGO / it).read_text("utf-8") for it in paths if self.takes(str(it))
        )
        return [text for text in texts if text.strip()]

    @cached_property
    def sources(self) -> list[list[str]]:
        """Files as lines: as many of Python as of JavaScript and CSS."""
        python, web = self.files("py"), self.files("js") + self.files("css")
        texts = python + web * (len(python) // len(web))
        return [[line[:200] for line in it.splitlines() if line] for it in texts]

    @cached_property
    def identifiers(self) -> list[str]:
        text = "\n".join(self.files("py") + self.files("js") + self.files("css"))
        return sorted(set(re.findall(r"\b[A-Za-z_]\w{1,24}\b", text, re.ASCII)))

    @cached_property
    def foreign_words(self) -> list[str]:
        words = {word.lower() for text in self.translations for word in text}
        return sorted(word for word in words if word.isascii() and word.isalpha())

    @cached_property
    def documentation(self) -> list[list[str]]:
        nodes = (
            node for text in self.files("py") for node in ast.walk(ast.parse(text))
        )
        kinds = (ast.Module, ast.ClassDef, ast.FunctionDef)
        texts = (ast.get_docstring(node) for node in nodes if isinstance(node, kinds))
        return [text.split() for text in texts if text and text.strip()]

    @cached_property
    def translations(self) -> list[list[str]]:
        """Each catalogue of messages, as words, without its placeholders."""
        catalogues = []
        for path in sorted(DJANGO.rglob("LC_MESSAGES/*.mo")):
            if self.takes(path.parents[1].name):
                with path.open("rb") as file:
                    messages = vars(GNUTranslations(file))["_catalog"]
                text = " ".join(value for key, value in messages.items() if key)
                catalogues.append(re.sub(r"%(\(\w+\))?[a-z]|{\w*}", "", text).split())
        return [words for words in catalogues if len(words) > 20]
