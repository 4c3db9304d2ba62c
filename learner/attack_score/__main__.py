"""Trains a model of the attack score, or evaluates one."""

import argparse
import sys
from pathlib import Path

from . import evaluation, recorded
from .samples import Source, marked
from .training import train

# Of each marked value, which would otherwise be lost among the generated ones.
MARK_COPIES = 20


def make_model(args: argparse.Namespace) -> None:
    marks = [sample for file in args.marks for sample in marked(file)]
    if not args.model.parent.is_dir():
        raise ValueError(f"{args.model.parent} is not a folder")
    source = Source(args.seed, is_held_out=False)
    samples = [
        *source.attacks(args.samples // 4),
        *source.benign(args.samples * 3 // 4),
    ]
    trained = train(samples + marks * MARK_COPIES, args.epochs, args.seed)
    trained.calibrate(
        [[it.encode() for it in all_ if it] for all_ in recorded.requests(True)]
    )
    file = trained.quantised().to_bytes()
    args.model.write_bytes(file)
    print(f"{args.model}: version {file[-32:][:8].hex()}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("attack_score", description=__doc__)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("train", help="make a model")
    command.add_argument("model", type=Path, help="the file to write")
    command.add_argument("--seed", type=positive, default=1)
    command.add_argument("--samples", type=positive, default=1_400_000)
    command.add_argument("--epochs", type=positive, default=10)
    command.add_argument(
        "--marks",
        type=Path,
        action="append",
        default=[],
        help="exported false positives, to learn as benign",
    )
    command.set_defaults(run=make_model)

    command = commands.add_parser("evaluate", help="print the figures of a model card")
    command.add_argument("model", type=Path)
    command.add_argument("--weir", type=Path, required=True, help="the program")
    command.add_argument("--shared", type=Path, required=True, help="the public data")
    command.set_defaults(run=lambda it: evaluation.report(it.model, it.weir, it.shared))

    args = parser.parse_args()
    try:
        args.run(args)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
