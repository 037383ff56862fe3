"""What each command does. JAX is imported only by those that run a model."""

import itertools
import json
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ice_jax import metrics
from ice_jax.data.files import write_records
from ice_jax.data.inputs import read_documents
from ice_jax.data.tagged import write_submission
from ice_jax.errors import UserError
from ice_jax.records import Event
from ice_jax.versioned import read_versioned

_EXTRACTIONS_SHOWN = 4


def train(config_name: str, overrides: Mapping[str, str], workdir: Path | None) -> None:
    from ice_jax.config import TEACHERS, load_config

    config = load_config(config_name, overrides)
    from ice_jax import experiment

    # A teacher's default folder is its student's, where the student will look for it.
    words = re.split(r"\.py:?|,", config_name.replace("teacher.py", "student.py"))
    name = "-".join(Path(word).name for word in words if word and word not in TEACHERS)
    folder = experiment.run(config, (workdir or Path("runs", name)).expanduser())
    _show_results(read_versioned(folder.metrics), config.decode.relations)
    print(f"\nThe model is in {folder.model}.")
    if folder.stage == "student":
        _show_extractions(folder.path)


def predict(model: str, inputs: Sequence[str], output: Path | None, relations: int | None) -> None:
    _protect_inputs(inputs, output)
    # Opened before the model is, so that a mistyped name fails at once.
    documents = itertools.chain(*[read_documents(source) for source in inputs])
    from tqdm import tqdm

    from ice_jax.extractor import Extractor

    results = Extractor.load(model, relations=relations).stream(documents)
    # The bar would be mixed up with records that go to the same terminal.
    quiet = not sys.stderr.isatty() or (output is None and sys.stdout.isatty())
    write_records(tqdm(results, unit=" texts", disable=quiet), output)


def score(gold: str, predicted: str, as_json: bool) -> None:
    scores = metrics.score(list(read_documents(gold)), list(read_documents(predicted)))
    print(json.dumps(scores, indent=1) if as_json else metrics.format_scores(scores))


def convert(source: str, output: Path | None, form: str) -> None:
    _protect_inputs([source], output)
    write = write_submission if form == "cnc" else write_records
    write(read_documents(source), output)


def _protect_inputs(inputs: Sequence[str], output: Path | None) -> None:
    if output is not None and output.is_file():
        for source in map(Path, inputs):
            if source.exists() and source.samefile(output):
                raise UserError(f"--output would overwrite the input {source}.")


def _show_results(results: Mapping[str, Any], forced: int) -> None:
    tables = {
        "dev": "Dev scores" + f", with {forced} relations a text forced" * bool(forced),
        "dev_breakdown": "cnc_2022 by label and by number of relations",
        "dev_forced": "With 4 relations a text forced, as in the T5 paper",
    }
    for key in filter(results.__contains__, tables):
        print(f"\n{tables[key]}:\n{metrics.format_scores(results[key])}")
    for key in filter(results.__contains__, ("cross_entropy", "empty_signal_accuracy")):
        print(f"{key}: {results[key]:.3f}")


def _show_extractions(workdir: Path) -> None:
    predictions = read_documents(str(workdir / "predictions.jsonl"))
    found = (document for document in predictions if document.relations)
    for document in itertools.islice(found, _EXTRACTIONS_SHOWN):
        print(f"\n{document.text[:200]}{'...' * (len(document.text) > 200)}")
        for relation in document.relations or ():
            print(f"  {_line(relation.cause)} -> {_line(relation.effect)}  {relation.score:.2f}")
    print("\nTry your own text:")
    print(f'  echo "Your text." | {_program()} predict {shlex.quote(str(workdir))} -')


def _line(event: Event) -> str:
    if event.span:
        return f"[{event.span.text}]"
    roles = (
        f"{role}: {', '.join(s.text for s in spans)}" for role, spans in event.arguments.items()
    )
    return f"{event.type} ({'; '.join(roles)})" if event.arguments else str(event.type)


def _program() -> str:
    """This program as it was started, since its environment may not be on the PATH."""
    if sys.argv[0].endswith(".py"):
        return f"{shlex.quote(sys.executable)} -m ice_jax.main"
    return shlex.quote(sys.argv[0])
