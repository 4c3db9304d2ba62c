"""Generators of what no grammar gives: numbers, random strings, and encoded forms."""

import base64
import math
import string
import uuid
from random import Random

from .grammar import Generators


def generators(random: Random) -> Generators:
    def length(longest: int) -> int:
        return round(math.pow(longest, random.random()))

    def of(alphabet: str, longest: int) -> str:
        return "".join(random.choices(alphabet, k=length(longest)))

    def blob() -> bytes:
        return random.randbytes(5 + length(300))

    def noise() -> str:
        """As from an encoding with a large alphabet, such as base 85."""
        marks = random.sample(string.punctuation, random.randint(1, 32))
        alphabet = string.ascii_letters + string.digits + "".join(marks)
        return "".join(random.choices(alphabet, k=12 + length(400)))

    return {
        "noise": noise,
        "binary": lambda: blob().decode("latin-1"),
        "n": lambda: str(random.randrange(length(10_000) + 1)),
        "digit": lambda: random.choice(string.digits),
        "digits": lambda: of(string.digits, 20),
        "letter": lambda: random.choice(string.ascii_lowercase),
        "letters": lambda: of(string.ascii_lowercase, 8),
        "alphanumerics": lambda: of(string.ascii_letters + string.digits, 60),
        "hex": lambda: random.randbytes(1 + length(20)).hex(),
        "uuid": lambda: str(uuid.UUID(bytes=random.randbytes(16))),
        "base64": lambda: base64.b64encode(blob()).decode(),
        "base64url": lambda: base64.urlsafe_b64encode(blob()).decode().rstrip("="),
        "mark": lambda: random.choice(string.punctuation),
    }
