"""Hugging Face checkpoints as plain data: found, read, put in one naming, resized."""

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub
import ml_dtypes  # noqa: F401  Teaches NumPy the bfloat16 that some checkpoints hold.
import numpy as np
import safetensors
import safetensors.numpy

from ice_jax.errors import UserError
from ice_jax.models.backbone import Architecture

Tensors = dict[str, np.ndarray]

_HUB_FILES = [
    *("*.json", "*.txt", "*.model"),
    *("model*.safetensors", "head.safetensors", "second_stage.safetensors"),
]
_DEPTH_KEYS = {
    "bart": {"encoder": "encoder_layers", "decoder": "decoder_layers"},
    "t5": {"encoder": "num_layers", "decoder": "num_decoder_layers"},
}
_EMBEDDING = {"bart": "model.shared.weight", "t5": "shared.weight"}
# A classifier on top of BART, and a bias in t5-small that the original never reads.
_UNUSED = re.compile(r"classification_head\.|EncDecAttention\.relative_attention_bias|\.version$")


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A BART or T5, named as transformers names a model for conditional generation."""

    architecture: Architecture
    tensors: Tensors

    @property
    def embedding(self) -> np.ndarray:
        return self.tensors[_EMBEDDING[self.architecture["model_type"]]]

    @property
    def max_positions(self) -> int:
        """T5 has no hard limit; it is given the length that it was pretrained on."""
        return self.architecture.get("max_position_embeddings", 512)


def locate(name: str) -> Path:
    """The folder `name`, or the downloaded copy of the Hugging Face repository of that name."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        found = huggingface_hub.snapshot_download(
            name, allow_patterns=_HUB_FILES, ignore_patterns=["*/*"]
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"'{name}' is not a folder, nor a Hugging Face repository that can be reached "
            f"({type(error).__name__})."
        ) from error
    return Path(found)


def read_tensors(files: Sequence[Path]) -> Tensors:
    tensors = {}
    for file in files:
        try:
            tensors.update(safetensors.numpy.load_file(file))
        except (OSError, safetensors.SafetensorError) as error:
            raise UserError(f"{file} cannot be read as safetensors: {error}") from error
    return tensors


def read_checkpoint(folder: Path) -> Checkpoint:
    """The folder's config and tensors as they are, whatever their family."""
    try:
        architecture = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} has no readable config.json: {error}") from error
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise UserError(f"{folder} has no model.safetensors. Pickled weights are never loaded.")
    return Checkpoint(architecture, read_tensors(files))


def standardise(checkpoint: Checkpoint) -> Checkpoint:
    """Settle what BART and T5 checkpoints do in several ways: prefixes, tying and defaults."""
    architecture = dict(checkpoint.architecture)
    family = architecture.get("model_type")
    if family not in _EMBEDDING:
        raise UserError(f"The model's type is '{family}'; it must be bart, t5, bert or roberta.")
    tensors = {name: x for name, x in checkpoint.tensors.items() if not _UNUSED.search(name)}
    if family == "bart":
        tensors = {re.sub(r"^(?=shared|[ed].coder)", "model.", n): x for n, x in tensors.items()}
        tensors.setdefault("final_logits_bias", np.zeros((1, architecture["vocab_size"])))
    embedding = _EMBEDDING[family]
    for name in [name for name in tensors if name.endswith("embed_tokens.weight")]:
        tensors.setdefault(embedding, tensors.pop(name))
    # transformers 5 writes "tied" into every T5 config, so the tensors decide.
    output = tensors.get("lm_head.weight")
    if output is None:
        tied = architecture.get("tie_word_embeddings", True)
    elif tied := np.array_equal(output, tensors.setdefault(embedding, output)):
        del tensors["lm_head.weight"]
    architecture["tie_word_embeddings"] = tied
    if family == "t5":
        architecture.setdefault("scale_decoder_outputs", tied)
        architecture.setdefault("decoder_start_token_id", architecture.get("pad_token_id", 0))
        if not architecture.get("num_decoder_layers"):
            architecture["num_decoder_layers"] = architecture["num_layers"]
    return Checkpoint(architecture, tensors)


def first_layers(checkpoint: Checkpoint, side: str, depth: int) -> Checkpoint:
    """Keep at most `depth` blocks of the encoder or the decoder, the lowest; 0 keeps them all."""
    key = _DEPTH_KEYS[checkpoint.architecture["model_type"]][side]
    if not 0 < depth < checkpoint.architecture[key]:
        return checkpoint
    block = re.compile(rf"{side}\.(?:layers|block)\.(\d+)\.")
    tensors = {
        name: tensor
        for name, tensor in checkpoint.tensors.items()
        if not (match := block.search(name)) or int(match[1]) < depth
    }
    return Checkpoint({**checkpoint.architecture, key: depth}, tensors)


def add_tokens(checkpoint: Checkpoint, spellings: Sequence[Sequence[int]]) -> Checkpoint:
    """Append a token for each spelling, started near the mean of that spelling's tokens.

    Noise sets apart tokens that are spelled alike. Its seed is fixed, so that teachers and
    students that are trained apart still start from the same weights.
    """
    if not spellings:
        return checkpoint
    tensors, random = dict(checkpoint.tensors), np.random.default_rng(0)
    for name in (*_EMBEDDING.values(), "lm_head.weight"):
        if name in tensors:
            table = tensors[name].astype(np.float32)
            means = np.stack([table[list(ids)].mean(axis=0) for ids in spellings])
            noise = random.normal(scale=table.std(axis=0) / 2, size=means.shape)
            tensors[name] = np.concatenate([table, (means + noise).astype(np.float32)])
    if "final_logits_bias" in tensors:
        bias = tensors["final_logits_bias"]
        tensors["final_logits_bias"] = np.pad(bias, ((0, 0), (0, len(spellings))))
    size = checkpoint.architecture["vocab_size"] + len(spellings)
    return Checkpoint({**checkpoint.architecture, "vocab_size": size}, tensors)
