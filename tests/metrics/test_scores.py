import json
import os
from pathlib import Path

import pytest

from ice_jax.data.inputs import read_documents
from ice_jax.metrics import format_scores, score
from ice_jax.records import Document, Event, Relation, Span

TYPED = {"ece", "cet", "eae", "eae_published", "ece_single", "ece_multiple"}
SPANS = {"strict", "sentence", "cnc_2022", "cnc_2023"}
RAIN = Span("rain", 0, 4)


def documents(event):
    return [Document("rain", () if event is None else (Relation(event, event),))]


@pytest.mark.parametrize(
    ("event", "names"),
    [
        (Event("Weather"), TYPED),
        (Event(span=RAIN), SPANS),
        (Event("Weather", RAIN), TYPED | SPANS),
        (None, {"sentence"}),
    ],
)
def test_the_gold_alone_decides_what_applies(event, names):
    assert score(documents(event), documents(Event("Weather", RAIN))).keys() == names


def test_a_zero_denominator_gives_zero():
    zeros = {"precision": 0, "recall": 0, "f1": 0}
    scores = score(documents(Event("Weather", RAIN)), documents(None))
    assert scores == dict.fromkeys(TYPED | SPANS, zeros)


def test_the_table_is_aligned():
    figures = {"precision": 100.0, "recall": 5.0, "f1": 9.5238}
    assert format_scores({"ece": figures, "cnc_2023": figures}).splitlines() == [
        "score     precision     recall         f1",
        "ece          100.00       5.00       9.52",
        "cnc_2023     100.00       5.00       9.52",
    ]


def published_dev(corpus):
    root = os.environ.get("ICE_JAX_DATA")
    if not root or not Path(root, corpus).is_dir():
        pytest.skip(f"needs the corpus in $ICE_JAX_DATA/{corpus}")
    return list(read_documents(f"{corpus}:dev"))


@pytest.mark.parametrize("corpus", ["ece-ccks", "cnc-v2"])
def test_the_official_scorers_figures_are_reproduced(corpus):
    gold = published_dev(corpus)
    folder, name = Path(os.environ["ICE_JAX_DATA"], "..", "scoring"), f"{corpus}-dev.jsonl"
    if not (folder / name).is_file():
        pytest.skip(f"needs the reference predictions in $ICE_JAX_DATA/../scoring/{name}")
    expected = json.loads((folder / "expected.json").read_bytes())[name]["scores"]
    scores = score(gold, list(read_documents(str(folder / name))))
    assert scores == {key: pytest.approx(row, abs=0.001) for key, row in expected.items()}


def test_perfect_predictions_lose_only_to_the_published_miscount():
    gold = published_dev("ece-ccks")
    f1 = {name: figures["f1"] for name, figures in score(gold, gold).items()}
    assert f1 == dict.fromkeys(TYPED, 100) | {"eae_published": pytest.approx(92.57, abs=0.005)}
