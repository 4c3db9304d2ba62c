"""The figures of the model card. `weir replay` scores whole requests, none of them trained on."""

import gzip
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .samples import KINDS, Sample, Source

Json = dict[str, Any]

SEED = 2
EACH = 3000
FAMILIES = {942: "SQL injection", 941: "XSS", 932: "command injection"}
BROWSER = {
    "Host": "shop.example.test",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language": "en-US,en;q=0.5",
    "Accept-Encoding": "gzip, deflate, br",
}
# The suite's own values for some of those. Any other is part of a case.
SUITE = re.compile(r"localhost|OWASP CRS test agent|\*/\*|text/xml,application/xml,.*")


@dataclass
class Replay:
    weir: Path
    model: Path
    rules: Path

    def __call__(self, requests: list[Json], level: int = 1) -> list[Json]:
        """With lifting on: the rules have blocked what is `blocked` or `lifted`."""
        command = [str(self.weir), "replay", f"--rules={self.rules}/pl{level}.conf"]
        command += ["--scores", f"--model={self.model}", "--lift", "-"]
        traffic = "".join(json.dumps(request) + "\n" for request in requests)
        done = subprocess.run(command, input=traffic, capture_output=True, text=True)
        if done.returncode != 0:
            raise ValueError(done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]


def is_stopped(result: Json) -> bool:
    return bool(result["blocked"] or result.get("lifted"))


def share(results: list[Json], key: str) -> str:
    count = sum(bool(result.get(key)) for result in results)
    return f"{count} of {len(results)} ({count / max(len(results), 1):.1%})"


def row(name: str, results: list[Json]) -> None:
    stopped = [result for result in results if is_stopped(result)]
    passed = [result for result in results if not is_stopped(result)]
    cells = [
        share(results, "flagged"),
        share(passed, "flagged"),
        share(stopped, "lifted"),
    ]
    print(f"| {name} | {' | '.join(cells)} |")


def read(file: Path) -> list[Json]:
    with gzip.open(file, "rt") as lines:
        return [json.loads(line) for line in lines]


def rules_at_level_1(folder: Path) -> set[int]:
    texts = (file.read_text("utf-8") for file in folder.glob("*.conf"))
    rules = (rule for text in texts for rule in text.split('"id:')[1:])
    return {int(rule.split(",")[0]) for rule in rules if "paranoia-level/1" in rule}


def as_from_a_browser(case: Json) -> Json:
    usual = {name.lower() for name in BROWSER}
    own = [
        (name, value)
        for name, value in case["headers"]
        if not (name.lower() in usual and SUITE.fullmatch(value))
    ]
    named = {name.lower() for name, _ in own}
    added = [header for header in BROWSER.items() if header[0].lower() not in named]
    return case | {"headers": added + own}


def post(media_type: str, body: str) -> Json:
    own = {"Content-Type": media_type, "Content-Length": str(len(body.encode()))}
    headers = list((BROWSER | own).items())
    return {"method": "POST", "uri": "/submit", "headers": headers, "body": body}


def form(sample: Sample) -> Json:
    return post("application/x-www-form-urlencoded", f"text={quote(sample.value)}")


def grouped(
    samples: Iterable[Sample], results: list[Json], key: Callable[[Sample], str]
) -> list[tuple[str, list[Json]]]:
    groups = defaultdict(list)
    for sample, result in zip(samples, results, strict=True):
        groups[key(sample)].append(result)
    return sorted(groups.items())


def report(model: Path, weir: Path, shared: Path) -> None:
    replay, data = Replay(weir, model, shared / "rules"), shared / "data"
    source = Source(SEED, is_held_out=True)
    print("| | Flagged | Of those that the CRS passes | Lifted, of those it blocks |")
    print("|---|--:|--:|--:|")

    browsers = read(data / "browser-requests.jsonl.gz")
    for level in (1, 2):
        row(f"Real browsers, PL{level}", replay(browsers, level))
    row("A real access log", replay(read(data / "access-log-requests.jsonl.gz")))
    for family in ("prose", "chat", "personal", "snippet", "rich-text"):
        row(f"Held out: {family}", replay([*map(form, source.benign(EACH, family))]))
    documents = (source.harmless.text("object") for _ in range(EACH))
    row(
        "Held out: JSON bodies",
        replay([post("application/json", it) for it in documents]),
    )

    cases = read(data / "crs-4.28.0-cases.jsonl.gz")
    first = rules_at_level_1(data / "crs-4.28.0/rules")
    for files in ([942], [941], [942, 941], [932]):
        wanted = {rule for rule in first if rule // 1000 in files}
        chosen = [
            as_from_a_browser(it) for it in cases if wanted & set(it["expect_ids"])
        ]
        row("CRS cases: " + " and ".join(FAMILIES[it] for it in files), replay(chosen))

    attacks = list(source.attacks(EACH * len(KINDS)))
    results = replay([*map(form, attacks)])
    for name, group in grouped(attacks, results, lambda it: f"{it.kind}, {it.family}"):
        row(f"Held out: {name}", group)
    row("Held out: all attacks", results)
