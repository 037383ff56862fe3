"""Model folders: what they hold, and who can open them."""

import json
import shutil
import socket

import jax
import numpy as np
import pytest
import torch
import transformers

from ice_jax.data.batching import collate
from ice_jax.data.packing import enclosing_shape
from ice_jax.model import Model
from ice_jax.training.objective import Objective
from tests import tiny
from tests.building import model_for, spanned, typed

DOCUMENT = typed("Drought lifted coffee.", (("Drought", {}), ("Rise", {"product": ["coffee"]})))


def saved(model, folder):
    model.save(folder, model.parameters, {"stage": "student"})
    return folder


def test_a_folder_opens_with_no_network_and_without_its_backbone(tiny_bert, tmp_path, monkeypatch):
    backbone = shutil.copytree(tiny_bert, tmp_path / "backbone")
    model = model_for("student.py", backbone, [DOCUMENT], task__unit="passage")
    model.task.window_sentences = 5
    moved = saved(model, tmp_path / "model").rename(tmp_path / "elsewhere")
    shutil.rmtree(backbone)
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("It used the network."))
    loaded = Model.load(moved)
    np.testing.assert_equal(loaded.parameters, model.parameters)
    assert (loaded.task.unit, loaded.task.window_sentences) == ("passage", 5)
    assert (
        loaded.task.examples([DOCUMENT], ["student"])[0]
        == (model.task.examples([DOCUMENT], ["student"])[0])
    )


@pytest.mark.parametrize("backbone", ["tiny_bart", "tiny_flan", "tiny_bert"])
def test_transformers_opens_the_papers_head_with_the_same_tokens_and_logits(
    request, tmp_path, backbone
):
    sizes = {"model__encoder_layers": 1, "model__decoder_layers": 1}
    model = model_for("student.py:paper", request.getfixturevalue(backbone), [DOCUMENT], **sizes)
    folder = saved(model, tmp_path / "model")
    (example,), _, _ = model.task.examples([DOCUMENT], ["student"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    template = "".join(
        f"<{side}><type><TypeOf{side}></type><product><ProductOf{side}></product>"
        for side in ("Cause", "Effect")
    )
    inputs = tokenizer(DOCUMENT.text + tokenizer.eos_token + template, return_tensors="pt")
    assert inputs.input_ids[0].tolist() == example.sources[0].ids

    theirs, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values())
    logits = theirs(**inputs, labels=torch.tensor([example.target])).logits.detach()
    batch = collate([[example]], enclosing_shape([[example]], 1))
    objective = Objective(model.blueprint, (), model.config.train, model.config.distill)
    forward = jax.jit(lambda given: objective.forward(given, batch, batch.sources[0]).distribution)
    ours = forward(model.parameters).log_probs[:, : len(example.target)]
    np.testing.assert_allclose(ours, logits.log_softmax(-1), atol=1e-4)


@pytest.mark.parametrize(
    ("trained_on", "unit"),
    [("cnc-v2:train", "sentence"), ("ece-ccks:train", "passage"), ("mine.jsonl", "document")],
)
def test_a_format_1_folder_gets_the_unit_of_its_corpus(tiny_bart, tmp_path, trained_on, unit):
    model = model_for("spans.py", tiny_bart, [spanned("Rain, so floods.", ("Rain", "floods"))])
    folder = saved(model, tmp_path / "model")
    description = json.loads((folder / "ice_jax.json").read_text())
    del description["unit"], description["window_sentences"]
    settings = {"data.train": trained_on, "model.head": "pointer", "task.kind": "spans"}
    description |= {"format_version": 1, "settings": settings}
    (folder / "ice_jax.json").write_text(json.dumps(description))
    assert Model.load(folder).task.unit == unit


def test_a_recipe_that_asks_for_more_layers_than_a_bart_has_keeps_all(tiny_bart):
    model = model_for("student.py:cpu", tiny_bart, [DOCUMENT])
    assert model.config.model.encoder_layers > model.architecture["encoder_layers"] == tiny.LAYERS
