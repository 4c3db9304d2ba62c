"""Fits the network. A value is labelled as a whole, and judged by its worst window."""

import sys
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.special import logit
from sklearn.neural_network import MLPClassifier

from .features import Numbers, Windows, offsets
from .model import OUTPUTS, UNITS, Floats, Model
from .samples import Sample

MOST_GRAMS = 8191
# A rare 3-gram of attacks says more than a rare one of random tokens.
ATTACK_GRAM_WEIGHT = 6
# The share of 3-grams that an epoch hides, so that no verdict rests on one.
DROPOUT = 0.15
FIRST_BATCH, GROWTH = 512, 40
PENALTY = 1e-6
# The share of benign requests that the default threshold is to flag.
THRESHOLD, FALSE_POSITIVES = 20, 0.003
MOST_SHIFT = 2
# Values are read in lots, which bounds the memory.
LOT = 50_000


def train(samples: Sequence[Sample], epochs: int, seed: int) -> "Trained":
    random = np.random.default_rng(seed)
    labels = np.array([[it.is_of(kind) for kind in OUTPUTS] for it in samples])
    counts, lengths = read([sample.value for sample in samples])
    starts, is_attack = offsets(lengths), labels[:, 0]
    grams = vocabulary(counts, np.repeat(is_attack, lengths))
    counts = counts[:, grams]

    network = MLPClassifier(
        [UNITS],
        learning_rate_init=0.002,
        random_state=np.random.RandomState(seed),
    )
    # An attack's text may be anywhere in its value. Until the network can say where,
    # it learns from those of one window.
    rows = np.flatnonzero(np.repeat(~is_attack | (lengths == 1), lengths))
    owners = np.repeat(np.arange(len(samples)), lengths)
    for epoch in range(epochs):
        # Growing batches let the weights settle. scikit-learn divides the penalty by them.
        size = min(round(FIRST_BATCH * GROWTH ** (epoch / epochs)), len(rows))
        network.set_params(batch_size=size, alpha=PENALTY * size)
        batch = with_dropout(counts[rows], random)
        network.partial_fit(batch, labels[owners[rows]], classes=range(len(OUTPUTS)))
        print(f"epoch {epoch + 1}: loss {network.loss_:.4f}", file=sys.stderr)
        chances = network.predict_proba(counts)[:, 0]
        worst = np.lexsort((-chances, owners))[starts]
        others = (starts + random.integers(lengths))[~is_attack & (lengths > 1)]
        rows = np.concatenate([worst, others])
    return Trained(grams, network)


class Trained:
    """The network before it is quantised."""

    def __init__(self, grams: Numbers, network: MLPClassifier) -> None:
        self.grams, self.network = grams, network

    def quantised(self) -> Model:
        return Model.quantised(
            self.grams, self.network.coefs_, self.network.intercepts_
        )

    def log_odds(self, values: Sequence[bytes]) -> Floats:
        """That each value is an attack of any kind."""
        windows = Windows.of(values)
        chances = self.network.predict_proba(windows.counts[:, self.grams]).max(axis=1)
        worst = logit(np.maximum.reduceat(chances, windows.starts))
        discounted: Floats = worst - np.log(2) * windows.doublings()
        return discounted

    def calibrate(self, requests: list[list[bytes]]) -> None:
        """Shifts the scores to suit benign requests that it has not been trained on."""
        odds = self.log_odds([value for values in requests for value in values])
        worst = np.maximum.reduceat(odds, offsets(np.array([*map(len, requests)])))
        bound = np.quantile(worst, 1 - FALSE_POSITIVES, method="higher")
        shift = np.clip(logit(1 - THRESHOLD / 100) - bound, -MOST_SHIFT, MOST_SHIFT)
        print(f"log-odds shifted by {shift:.2f}", file=sys.stderr)
        self.network.intercepts_[-1] += shift


def read(values: list[bytes]) -> tuple[csr_matrix, Numbers]:
    """The counts of all windows, and how many windows each value has."""
    lots = [Windows.of(values[at : at + LOT]) for at in range(0, len(values), LOT)]
    lengths = [lot.lengths() for lot in lots]
    return vstack([lot.counts for lot in lots], "csr"), np.concatenate(lengths)


def vocabulary(counts: csr_matrix, is_attack: Numbers) -> Numbers:
    worth = counts.sign().T @ np.where(is_attack, ATTACK_GRAM_WEIGHT, 1)
    best = np.argsort(-worth, kind="stable")[:MOST_GRAMS]
    return np.sort(best[worth[best] > 0])


def with_dropout(counts: csr_matrix, random: np.random.Generator) -> csr_matrix:
    is_kept = random.random(counts.nnz, np.float32) >= DROPOUT
    counts.data *= is_kept / np.float32(1 - DROPOUT)
    return counts
