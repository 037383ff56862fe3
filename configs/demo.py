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
    "start.epochs": 10,
    "start.learning_rate": 2e-4,
    "teachers.epochs": 3,
    "train.epochs": 3,
    "train.learning_rate": 1e-4,
    "train.head_rate_factor": 10,
    "train.freeze_embeddings": True,
    "train.batch_size": 8,
    "train.score_every": 150,
}


def get_config(variant: str = "") -> ConfigDict:
    return config_dict(DEMO, {}, variant)
