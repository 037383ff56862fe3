"""A model with all that it needs to run, built from pretrained weights or kept in a folder."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import safetensors.numpy

from ice_jax import model_folder, sharding, storage
from ice_jax.config import Config
from ice_jax.data.tokenizing import TOKENIZER_FILE, Tokenizer
from ice_jax.decoding.generator import Generator
from ice_jax.model_folder import DESCRIPTION_FILE
from ice_jax.models import pretrained
from ice_jax.models.backbone import Architecture
from ice_jax.models.bert import BERT_TYPES, bart_from_bert
from ice_jax.models.network import Blueprint, Parameters
from ice_jax.models.pretrained import Checkpoint, Tensors
from ice_jax.models.products import choose_dtype
from ice_jax.tasks.events import EventTask
from ice_jax.tasks.guessing import GuessingTask
from ice_jax.tasks.schema import Schema
from ice_jax.tasks.spans import PointerTask
from ice_jax.tasks.task import Task
from ice_jax.tasks.triplets import TripletTask
from ice_jax.versioned import read_versioned, write_versioned

TASKS: dict[str, type[Task]] = {
    "events": EventTask,
    "spans": PointerTask,
    "triplets": TripletTask,
    "random": GuessingTask,
}
_HEAD_FILE = "head.safetensors"
_SECOND_STAGE_FILE = "second_stage.safetensors"
# The settings that change what a trained model does. The others are stored only for the record.
_BEHAVIOUR = ("seed", "model.head", "task.", "decode.")
# Format 1 recorded no unit. Its models read whole documents, unless their corpus says otherwise.
_CORPUS_UNITS = {
    "cnc-v1": "sentence",
    "cnc-v2": "sentence",
    "sample": "sentence",
    "ece-ccks": "passage",
}
_CORPUS_SENTENCES = 1  # In a usual unit of any of them.


@dataclasses.dataclass(frozen=True)
class Model:
    config: Config
    architecture: Architecture
    task: Task
    blueprint: Blueprint
    parameters: Tensors
    # How the weights came about: their `stage`, `origin`, `step` and dev `score`.
    training: Mapping[str, Any]
    second_stage: Tensors | None = None  # A pipeline's. `parameters` are then its first stage's.

    @classmethod
    def from_pretrained(cls, config: Config, schema: Schema) -> Self:
        """The backbone that `config.model` names, with the template's tokens and a fresh head."""
        folder = pretrained.locate(config.model.name)
        checkpoint = pretrained.read_checkpoint(folder)
        tokenizer = Tokenizer.load(folder)
        checkpoint = _resized(checkpoint, config, tokenizer)
        # Checked as it came, so that a fault is named before anything is built on it.
        Blueprint(checkpoint.architecture).from_tensors(checkpoint.tensors)
        first_id = len(checkpoint.embedding)
        task = TASKS[config.task.kind](
            schema, tokenizer, config, first_id, checkpoint.max_positions
        )
        checkpoint = pretrained.add_tokens(checkpoint, task.spellings)
        blueprint = _blueprint(checkpoint.architecture, config, task)
        tensors = checkpoint.tensors | blueprint.head.initial_tensors(checkpoint.embedding)
        parameters = blueprint.from_tensors(tensors)
        return cls(config, checkpoint.architecture, task, blueprint, parameters, {})

    @classmethod
    def load(
        cls,
        name: str | Path,
        dtype: str = "auto",
        relations: int | None = None,
        beams: int | None = None,
    ) -> Self:
        """From a model folder, a work folder, or a Hugging Face repository holding the former."""
        found = storage.as_path(name) if storage.is_remote(name) else pretrained.locate(str(name))
        asked = {"model.dtype": dtype, "decode.relations": relations, "decode.beams": beams}
        with model_folder.opened(found) as folder:
            return cls._read(folder, {k: value for k, value in asked.items() if value is not None})

    @classmethod
    def _read(cls, folder: Path, changes: Mapping[str, Any]) -> Self:
        description = read_versioned(folder / DESCRIPTION_FILE)
        config = _behaviour(description).updated(changes)
        stored = description["schema"]
        schema = Schema(tuple(stored["types"]), tuple(stored["roles"]), stored["whole_words"])
        checkpoint = pretrained.read_checkpoint(folder)
        first_id, tokenizer = description["first_new_token"], Tokenizer.load(folder)
        task = TASKS[config.task.kind](
            schema, tokenizer, config, first_id, checkpoint.max_positions
        )
        usual = 0 if task.unit == "document" else _CORPUS_SENTENCES
        task.window_sentences = description.get("window_sentences", usual)
        blueprint = _blueprint(checkpoint.architecture, config, task)
        head = pretrained.read_tensors(list(folder.glob(_HEAD_FILE)))
        parameters = blueprint.from_tensors(checkpoint.tensors | head)
        second_stage = None
        if config.teachers.pipeline:
            tensors = pretrained.read_tensors([folder / _SECOND_STAGE_FILE])
            second_stage = blueprint.from_tensors(tensors)
        architecture, training = checkpoint.architecture, description["training"]
        return cls(config, architecture, task, blueprint, parameters, training, second_stage)

    def save(self, folder: Path, parameters: Parameters, training: Mapping[str, Any]) -> None:
        """Write this model with other weights. All hosts call this."""
        tensors = self.blueprint.to_tensors(sharding.fetch(parameters))
        model_folder.save(folder, lambda local: self._write(local, tensors, training))

    def generator(self, model: str = "student") -> Generator:
        task, decode = self.task, self.config.decode
        limits = task.tokenizer.end_id, task.max_target_tokens
        stop = None if decode.vote and decode.beams > 1 else decode.stop
        return Generator(self.blueprint, task.constraint(model), *limits, decode.beams, stop)

    def fingerprint(self) -> str:
        """Equal for models with the same weights, tokenizer and new tokens."""
        words = [self.task.tokenizer.vocabulary(), dataclasses.astuple(self.task.schema)]
        digest = hashlib.sha256(json.dumps(words).encode())
        for name in sorted(self.parameters):
            digest.update(self.parameters[name].tobytes())
        return digest.hexdigest()

    def _write(self, folder: Path, tensors: Tensors, training: Mapping[str, Any]) -> None:
        # The head stands apart, so that the rest is an ordinary transformers checkpoint.
        head = {name: tensors.pop(name) for name in list(tensors) if name.startswith("head.")}
        safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        if head:
            safetensors.numpy.save_file(head, folder / _HEAD_FILE)
        if self.second_stage:
            second_stage: Any = self.second_stage
            tensors = self.blueprint.to_tensors(second_stage)
            safetensors.numpy.save_file(tensors, folder / _SECOND_STAGE_FILE)
        tokenizer = self.task.tokenizer.transformers_settings(self.task.token_names)
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer, indent=1))
        (folder / "config.json").write_text(json.dumps(self.architecture, indent=1))
        (folder / TOKENIZER_FILE).write_text(self.task.tokenizer.serialised(), encoding="utf-8")
        description = {
            "schema": dataclasses.asdict(self.task.schema),
            "unit": self.task.unit,
            "window_sentences": self.task.window_sentences,
            "first_new_token": self.task.first_id,
            "training": training,
            "settings": self.config.flat(),
        }
        # Last, since it marks the folder as whole.
        write_versioned(folder / DESCRIPTION_FILE, description)


def _behaviour(description: Mapping[str, Any]) -> Config:
    settings = description["settings"]
    kept = {name: value for name, value in settings.items() if name.startswith(_BEHAVIOUR)}
    corpus = settings["data.train"].partition(":")[0]
    kept["task.unit"] = description.get("unit") or _CORPUS_UNITS.get(corpus, "document")
    if description["training"].get("stage") == "student":
        kept["teachers.pipeline"] = settings.get("teachers.pipeline", "")
    return Config().updated({**kept, "teachers.names": (), "start.epochs": 0, "train.epochs": 0})


def _resized(checkpoint: Checkpoint, config: Config, tokenizer: Tokenizer) -> Checkpoint:
    encoder, decoder = config.model.encoder_layers, config.model.decoder_layers
    if checkpoint.architecture.get("model_type") in BERT_TYPES:
        start_id = next(iter(tokenizer.prefix), tokenizer.end_id)
        checkpoint = bart_from_bert(checkpoint, encoder, decoder, start_id, tokenizer.end_id)
    checkpoint = pretrained.first_layers(pretrained.standardise(checkpoint), "encoder", encoder)
    return pretrained.first_layers(checkpoint, "decoder", decoder)


def _blueprint(architecture: Architecture, config: Config, task: Task) -> Blueprint:
    dtype = choose_dtype(config.model.dtype)
    return Blueprint(architecture, config.model.head, task.label_ids, dtype)
