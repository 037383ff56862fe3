"""One of ICE's teachers alone, for a student that is trained later in the same work folder.

    python -m ice_jax.main --config=configs/teacher.py:arguments,cpu --workdir=runs/ice
    python -m ice_jax.main --config=configs/teacher.py:effect,cpu --workdir=runs/ice
    python -m ice_jax.main --config=configs/student.py:cpu --workdir=runs/ice

`arguments` is shown both event types (the paper's EAE), and `effect` the whole cause (EEE).
"""

from ml_collections import ConfigDict

from ice_jax.config import TEACHERS, config_dict
from ice_jax.errors import UserError
from ice_jax.recipes import ICE, ICE_VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    teachers = {name: {"train.stage": name} for name in TEACHERS}
    config = config_dict(ICE, teachers | ICE_VARIANTS, variant)
    if config.train.stage not in TEACHERS:
        raise UserError("Name the teacher: configs/teacher.py:arguments or :effect.")
    config.train.epochs = config.teachers.epochs
    return config
