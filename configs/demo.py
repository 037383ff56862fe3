"""The whole of ICE on the bundled, model-labelled English sample, in minutes on a laptop.

    python -m ice_jax.main --config=configs/demo.py

It shows that everything works. Its scores say nothing about accuracy on real text.
"""

from ml_collections import ConfigDict

from ice_jax.config import config_dict

DEMO = {
    "data.train": "sample:train",
    "model.name": "sentence-transformers/all-MiniLM-L6-v2",
    "model.decoder_layers": 2,
    "start.epochs": 14,
    "start.learning_rate": 5e-4,
    "teachers.epochs": 3,
    "train.epochs": 4,
    "train.learning_rate": 2e-4,
    "train.batch_size": 8,
}


def get_config(variant: str = "") -> ConfigDict:
    return config_dict(DEMO, {}, variant)
