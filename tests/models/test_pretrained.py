"""What is refused on loading a pretrained folder, and the older namings that are not."""

import re
import shutil

import numpy as np
import pytest
import safetensors.numpy

from ice_jax import UserError
from ice_jax.config import Config
from ice_jax.model import Model
from ice_jax.tasks.schema import Schema

TENSORS = {
    "tiny_bart": "model.decoder.layers.1.encoder_attn.k_proj.weight",
    "tiny_t5": "encoder.block.1.layer.1.DenseReluDense.wi.weight",
    "tiny_flan": "decoder.block.0.layer.2.DenseReluDense.wi_1.weight",
}


def build(folder):
    config = Config().updated({"model.name": str(folder), "model.dtype": "float32"})
    return Model.from_pretrained(config, Schema(("Flood",), ("region",)))


@pytest.fixture
def altered(request, tmp_path):
    """Copies a tiny model, with its tensors passed through a function."""

    def copy(model, change):
        folder = shutil.copytree(request.getfixturevalue(model), tmp_path / "model")
        file = folder / "model.safetensors"
        safetensors.numpy.save_file(change(safetensors.numpy.load(file.read_bytes())), file)
        return folder

    return copy


def without(name):
    return lambda tensors: {key: x for key, x in tensors.items() if key != name}


@pytest.mark.parametrize(("model", "name"), TENSORS.items())
def test_a_missing_tensor_is_refused_by_name(altered, model, name):
    with pytest.raises(UserError, match=re.escape(f"missing: {name}")):
        build(altered(model, without(name)))


def test_a_tensor_missing_from_bert_is_refused_by_its_own_name(altered):
    name = "encoder.layer.1.intermediate.dense.bias"
    with pytest.raises(UserError, match=re.escape(name)):
        build(altered("tiny_bert", without(f"bert.{name}")))


@pytest.mark.parametrize("model", TENSORS)
def test_an_unexpected_tensor_is_refused_by_name(altered, model):
    with pytest.raises(UserError, match=r"unexpected: adapter\.weight"):
        build(altered(model, lambda tensors: tensors | {"adapter.weight": np.ones(3)}))


@pytest.mark.parametrize(("model", "name"), TENSORS.items())
def test_a_misshapen_tensor_is_refused_by_name(altered, model, name):
    with pytest.raises(UserError, match=re.escape(f"misshapen: {name} is (3, 5), not (")):
        build(altered(model, lambda tensors: tensors | {name: np.ones((3, 5))}))


def test_a_folder_without_tokenizer_files_is_refused(tiny_bart, tmp_path):
    folder = shutil.copytree(tiny_bart, tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(UserError, match=r"no tokenizer\.json and no vocabulary file"):
        build(folder)


def test_bert_norms_named_gamma_and_beta_load_alike(altered, tiny_bert):
    def renamed(tensors):
        return {
            name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): x
            for name, x in tensors.items()
        }

    old = build(altered("tiny_bert", renamed))
    np.testing.assert_equal(old.parameters, build(tiny_bert).parameters)
