import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ice_jax import sharding
from ice_jax.config import Train
from ice_jax.errors import UserError
from ice_jax.training.monitor import Monitor
from ice_jax.training.step import Updater, learning_rate


@pytest.mark.parametrize(
    ("schedule", "rates"), [("linear", [2, 4, 4, 3, 2, 1]), ("constant", [2, 4, 4, 4, 4, 4])]
)
def test_schedules(schedule, rates):
    settings = Train(warmup=0.34, schedule=schedule)
    assert [learning_rate(step, 6, 4.0, settings) for step in range(6)] == rates


def test_frozen_embeddings_stay_and_the_head_moves_faster():
    parameters = {
        name: np.zeros(2, np.float32) for name in ("backbone.embedding", "backbone.x", "head.x")
    }
    updater = Updater(
        lambda given, *_: (sum(x.sum() for x in given.values()), {}),
        Train(freeze_embeddings=True, head_rate_factor=3),
        jax.eval_shape(lambda: parameters),
        sharding.make_mesh(1),
    )
    state, _ = updater.update(updater.initial_state(parameters), (), None, 0, 1, 0.1)
    moved = [float(state.parameters[name][0]) for name in parameters]
    assert moved == pytest.approx([0, -0.1, -0.3], rel=1e-4)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    monitor = Monitor("student", tmp_path, 0, 10)
    monitor.record(1, 0.1, {"loss": jnp.float32("nan")})
    with pytest.raises(UserError, match="nan at step 1"):
        monitor.catch_up()
    monitor.close()
