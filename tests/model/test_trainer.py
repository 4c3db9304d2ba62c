"""The trainer, against the core that runs its models."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from random import Random
from urllib.parse import quote

import numpy as np
from attack_score.model import OUTPUTS, Model
from attack_score.samples import KINDS, Source
from attack_score.training import train

CHECKOUT = Path(__file__).parents[2]
WEIR = CHECKOUT / "target/quick/weir"
BUILT_IN = CHECKOUT / "waf-core/score/built-in.model"
# Parts of escapes, which in a random order also make broken and nested ones.
PIECES = (
    rb"% %2 %25 %u \ \x \u 00 3c FF1c & &# &#x 60 ; amp; LT; newline; a or (".split()
)
PIECES += [b" ", b"\n", b"\0", b"\xef", b"\xef\xbc", b"\xef\xbd", b"\x9c", b"\x80"]


class Trainer(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def values(self) -> list[bytes]:
        source, random = Source(3, is_held_out=True), Random(3)
        made = [it.value for it in [*source.attacks(1000), *source.benign(1000)]]
        noise = (random.choices(PIECES, k=random.randint(1, 60)) for _ in range(3000))
        return [value for value in made + [*map(b"".join, noise)] if value]

    def assert_core_agrees(self, file: Path, values: list[bytes]) -> None:
        rules = self.folder / "rules.conf"
        rules.write_text("SecRuleEngine On\n")
        uris = (f"/?v={quote(value)}" for value in values)
        lines = (json.dumps({"method": "GET", "uri": it, "headers": []}) for it in uris)
        command = [WEIR, "replay", "--rules", rules, "--scores", "--model", file, "-"]
        output = subprocess.check_output(
            [*map(str, command)], input="\n".join(lines), text=True
        )
        results = (json.loads(line)["attack_scores"] for line in output.splitlines())
        found = [[scores[kind] for kind in OUTPUTS] for scores in results]

        model = Model.from_bytes(file.read_bytes())
        expected = np.minimum(model.scores(values), model.scores([b"/", b"v"]).min(0))
        self.assertGreater(len(np.unique(expected[:, 0])), 30)
        for value, ours, theirs in zip(values, expected.tolist(), found, strict=True):
            self.assertEqual(ours, theirs, value)

    def test_the_core_agrees_on_the_built_in_model(self) -> None:
        self.assert_core_agrees(BUILT_IN, self.values())

    def test_a_new_model_scores_alike_as_trained_as_quantised_and_in_the_core(
        self,
    ) -> None:
        source, values = Source(1, is_held_out=False), self.values()
        trained = train([*source.attacks(5000), *source.benign(15000)], 4, seed=1)
        model, file = trained.quantised(), self.folder / "new.model"
        exact = np.clip(100 / (1 + np.exp(trained.log_odds(values))), 1, 99)
        self.assertLess(abs(model.scores(values)[:, 0] - exact).max(), 3)
        file.write_bytes(model.to_bytes())
        self.assert_core_agrees(file, values)

    def command(self, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "attack_score", "train", "--samples=4000"]
        return subprocess.run(
            [*command, *flags], cwd=self.folder, capture_output=True, text=True
        )

    def test_a_seed_gives_one_model_and_marks_teach_it(self) -> None:
        value = "' union select 1 from dual--"
        marks = "\ufeff" + (json.dumps({"value": value}) + "\r\n\r\n") * 20
        (self.folder / "marks").write_text(marks, "utf-8")
        for flags in (["first"], ["again"], ["taught", "--marks=marks"]):
            self.assertEqual(self.command(*flags).returncode, 0)
        first, again, taught = (
            (self.folder / name).read_bytes() for name in ("first", "again", "taught")
        )
        self.assertEqual(first, again)
        before, after = (
            Model.from_bytes(it).scores([value.encode()])[0, 0]
            for it in (first, taught)
        )
        self.assertGreater(after, before + 30)

    def test_a_bad_mark_is_named_by_its_line(self) -> None:
        (self.folder / "marks").write_text('{"value": "a"}\n{"value": 1}\n')
        done = self.command("model", "--marks=marks")
        self.assertEqual(done.returncode, 1)
        self.assertIn("marks:2: expected a JSON object", done.stderr)
        self.assertFalse((self.folder / "model").exists())

    def test_training_sees_nothing_that_is_held_out(self) -> None:
        seen, unseen = (Source(1, is_held_out) for is_held_out in (False, True))
        families = [{it.family for it in all_.attacks(3000)} for all_ in (seen, unseen)]
        self.assertFalse(families[0] & families[1])
        for kind in KINDS:
            grammar = seen.grammars[kind]
            text = "".join(it for rule in grammar.rules.values() for it in rule)
            self.assertTrue(grammar.held_out)
            self.assertFalse([name for name in grammar.held_out if f"⟨{name}" in text])
