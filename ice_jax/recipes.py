"""ICE's variants. They stand here because the student's and the teachers' configs share them."""

from typing import Any

ICE_VARIANTS: dict[str, dict[str, Any]] = {
    "cpu": {
        "model.encoder_layers": 6,
        "model.decoder_layers": 2,
        "task.max_text_tokens": 256,
        "start.epochs": 3,
        "start.learning_rate": 1.5e-4,
        "teachers.epochs": 1,
        "train.epochs": 1,
        "train.learning_rate": 1e-4,
    },
    "paper": {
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
