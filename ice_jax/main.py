"""The command line: flags and dispatch."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ice_jax import allocator, commands
from ice_jax.errors import UserError

_INPUT_HELP = "a records or text file, - for standard input, or a split such as ece-ccks:dev"
_OVERRIDE = "--config."


def program() -> None:
    """The entry point, which owns its process."""
    allocator.restart_with_huge_pages()
    sys.exit(main(sys.argv[1:]))


def main(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        rest, overrides = _take_overrides(arguments)
        _dispatch(_parser(), rest, overrides)
    except UserError as error:
        print(f"ice-jax: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nice-jax: interrupted. A training command resumes when run again.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _dispatch(parser: argparse.ArgumentParser, rest: list[str], overrides: dict[str, str]) -> None:
    flags = parser.parse_args(rest)
    if flags.verb and (flags.config or flags.workdir or overrides):
        parser.error(f"--config and --workdir are for training, not for {flags.verb}")
    if flags.verb == "predict":
        commands.predict(flags.model, flags.inputs, flags.output, flags.relations)
    elif flags.verb == "score":
        commands.score(flags.gold, flags.predicted, flags.json)
    elif flags.verb == "convert":
        commands.convert(flags.input, flags.output, flags.to)
    elif flags.config:
        commands.train(flags.config, overrides, flags.workdir)
    else:
        parser.error("give a command, or --config to train (try --config=configs/demo.py)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ice-jax",
        description="Extract what caused what from text. With no command, train a model.",
        epilog="Change any training setting with --config.SECTION.NAME=VALUE.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", metavar="FILE.py[:VARIANT]", help="such as configs/demo.py")
    parser.add_argument(
        "--workdir", type=Path, metavar="DIR", help="the run's folder (default: runs/CONFIG)"
    )
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND")

    predict = verbs.add_parser("predict", help="extract relations with a trained model")
    predict.add_argument("model", metavar="MODEL", help="a model or work folder, or a repo id")
    predict.add_argument("inputs", metavar="INPUT", nargs="+", help=_INPUT_HELP)
    predict.add_argument(
        "--relations", type=int, metavar="N", help="force N relations a text (span models only)"
    )

    score = verbs.add_parser("score", help="score predictions against gold labels")
    score.add_argument("gold", metavar="GOLD", help=_INPUT_HELP)
    score.add_argument("predicted", metavar="PREDICTED", help="the predictions, as records")
    score.add_argument("--json", action="store_true", help="print unrounded scores as JSON")

    convert = verbs.add_parser("convert", help="write any input as records")
    convert.add_argument("input", metavar="INPUT", help=_INPUT_HELP)
    convert.add_argument(
        "--to",
        choices=("records", "cnc"),
        default="records",
        help="cnc is the Causal News Corpus shared task's submission format",
    )

    for verb in (predict, convert):
        verb.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")
    return parser


def _take_overrides(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Split off `--config.a.b=VALUE` and `--config.a.b VALUE`."""
    rest, overrides, remaining = [], {}, iter(arguments)
    for argument in remaining:
        if not argument.startswith(_OVERRIDE):
            rest.append(argument)
            continue
        name, equals, value = argument.removeprefix(_OVERRIDE).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise UserError(f"{argument} needs a value, as in {argument}=VALUE.")
        overrides[name] = value
    return rest, overrides


if __name__ == "__main__":
    program()
