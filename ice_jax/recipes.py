"""ICE's recipe and its variants, which the student's and the teachers' configs share."""

from typing import Any

from ice_jax.config import PLAIN_TEACHERS

Variants = dict[str, dict[str, Any]]


def _without(teacher: str) -> dict[str, Any]:
    return {"teachers.names": lambda names: tuple(name for name in names if name != teacher)}


_GREEDY = {"decode.beams": 1, "decode.vote": 0}

ICE = {
    "data.negatives": 0.1,
    "start.epochs": 8,
    "start.learning_rate": 7e-5,
    "teachers.epochs": 2,
    "train.epochs": 2,
    "train.learning_rate": 7e-5,
    "train.head_rate_factor": 5,
    "decode.beams": 8,
    "decode.vote": 0.3,
}

_SIZES: Variants = {
    "cpu": {
        "model.encoder_layers": 8,
        "model.decoder_layers": 2,
        "task.max_text_tokens": 256,
        "start.epochs": 5,
        "start.learning_rate": 1.2e-4,
        "teachers.epochs": 0.5,
        "train.epochs": 0.5,
    },
    "paper": {
        **_GREEDY,
        "data.negatives": 0,
        "train.head_rate_factor": 1,
        "start.learning_rate": 1e-4,
        "model.name": "fnlp/bart-base-chinese",
        "model.head": "vocabulary",
        "task.spell_types": True,
        "decode.constrained": False,
        "start.epochs": 0,
        "teachers.epochs": 60,
        "train.epochs": 60,
        "train.learning_rate": 3e-5,
    },
}

# The paper's Table 2. `no_teachers` is its Student: the same steps, from the same start.
_BASELINES: Variants = {
    "no_teachers": {"teachers.names": ()},
    "mkd": {"teachers.names": PLAIN_TEACHERS},
    "bart_ece": {
        **_GREEDY,
        "teachers.names": (),
        "model.head": "vocabulary",
        "task.spell_types": True,
        "task.template": "manual",
        "task.target": "manual",
        "decode.constrained": False,
    },
    "ce_pipeline": {**_GREEDY, "teachers.names": (), "teachers.pipeline": "effect"},
    "ta_pipeline": {**_GREEDY, "teachers.names": (), "teachers.pipeline": "arguments"},
}

# Its Tables 3 and 5.
_ABLATIONS: Variants = {
    "no_eae": _without("arguments"),
    "no_eee": _without("effect"),
    "no_ceot": {"distill.encoder_ot": 0, "distill.decoder_ot": 0},
    "no_adaptive": {"distill.adaptive": False},
    "concatenation": {"task.template": "concatenation"},
    "manual": {"task.template": "manual"},
}

ICE_VARIANTS = _SIZES | _BASELINES | _ABLATIONS | {"greedy": _GREEDY}
