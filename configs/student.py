"""ICE on ECE-CCKS: the teachers that the work folder lacks, then the student.

    python -m ice_jax.main --config=configs/student.py:cpu

With no variant it is the `cpu` recipe, deeper and longer, for an accelerator; only its shared start
has been measured at that size. `paper` is the published set-up. The paper's baselines and ablations
are further variants, as in `:cpu,mkd`; they are listed in docs/configuration.md.
Run times and scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from ice_jax.config import config_dict
from ice_jax.recipes import ICE, ICE_VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    return config_dict(ICE, ICE_VARIANTS, variant)
