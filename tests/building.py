"""Short ways to make the configs, models and records that many tests need."""

import os
from pathlib import Path

import pytest

from ice_jax.config import load_config
from ice_jax.data.inputs import read_documents
from ice_jax.model import TASKS, Model
from ice_jax.records import Document


def model_for(config_name, folder, documents, **changes):
    """An untrained model. Settings are named with `__` for the dot."""
    overrides = {name.replace("__", "."): value for name, value in changes.items()}
    config = load_config(
        f"configs/{config_name}", {"model.name": str(folder), "model.dtype": "float32", **overrides}
    )
    return Model.from_pretrained(config, TASKS[config.task.kind].schema_of(documents))


def corpus(split):
    name = split.partition(":")[0]
    if not Path(os.environ.get("ICE_JAX_DATA", os.devnull), name).is_dir():
        pytest.skip(f"needs the corpus in $ICE_JAX_DATA/{name}")
    return list(read_documents(split))


def typed(text, *pairs):
    """Each pair is two events, and each event a type and its arguments by role."""
    relations = [
        {
            side: {"type": name, "arguments": arguments}
            for side, (name, arguments) in zip(("cause", "effect"), pair, strict=True)
        }
        for pair in pairs
    ]
    return Document.from_dict({"text": text, "relations": relations})


def spanned(text, *triplets):
    """Each triplet is a cause, an effect, then any pieces of the signal."""
    relations = [
        {"cause": {"span": cause}, "effect": {"span": effect}, "signal": signal}
        for cause, effect, *signal in triplets
    ]
    return Document.from_dict({"text": text, "relations": relations})


def spans_of(relation):
    events = relation.cause, relation.effect
    arguments = [span for e in events for spans in e.arguments.values() for span in spans]
    return [*filter(None, (e.span for e in events)), *arguments, *(relation.signal or ())]


AWKWARD_TEXTS = [
    "",
    " \t\n",
    "x",
    "Drought  in\u00a0Brazil\r\npushed up coffee prices.",
    "Cafe\u0301 prices rose \U0001f4c8 after 干旱 hit \ud83d farms.",
    "A strike </s> <s> [SEP] <Cause> <and> cut output.",
    "Floods cut the rice harvest. " * 40,
]
