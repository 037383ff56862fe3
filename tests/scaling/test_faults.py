"""Losses that diverge, disks that fill, memory that runs out, and folders from the future."""

import errno
import json
import os
import shutil
import signal
import struct
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from tensorboardX.proto.event_pb2 import Event

from ice_jax import UserError, faults, model_folder
from ice_jax.errors import Stopped
from ice_jax.main import main
from ice_jax.training.monitor import Monitor, mean_terms
from tests.scaling import running

FULL_DISK = Path("/dev/full")


def watch(folder, losses):
    monitor = Monitor("student", folder, 0, len(losses))
    try:
        for step, loss in enumerate(losses, 1):
            terms = {"loss": jnp.float32(loss), "skipped": jnp.float32(np.isnan(loss))}
            monitor.record(step, 0.5, terms)
        monitor.catch_up()
    finally:
        monitor.close()
    return monitor


def test_a_skipped_step_is_reported_and_left_out_of_the_mean(tmp_path, capsys):
    assert mean_terms(watch(tmp_path, [1, np.nan, 3]).recent) == {"loss": 2}
    assert "step 2: skipped" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("losses", "message"),
    [
        ([1] * 30 + [np.nan] * 30, "10 of the 20 steps up to 40"),
        ([1, np.nan] * 30, "10 of the 20 steps up to 20"),
        ([np.nan] * 3, "3 of the 3 steps up to 3"),
    ],
)
def test_steps_that_keep_being_skipped_stop_the_run(tmp_path, losses, message):
    with pytest.raises(UserError, match=message):
        watch(tmp_path, losses)


def test_every_step_is_logged_for_tensorboard(tmp_path):
    watch(tmp_path, [4, 2])
    (file,) = tmp_path.glob("events.out.tfevents.*")
    data, logged = file.read_bytes(), {}
    while data:  # A record is its length, a checksum, the event and another checksum.
        (length,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        logged |= {(event.step, value.tag): value.simple_value for value in event.summary.value}
    assert [logged[step, "train/loss"] for step in (1, 2)] == [4, 2]
    assert logged[2, "train/learning_rate"] == 0.5


def test_a_run_that_diverges_stops_with_finite_weights(training, undisturbed, tmp_path, capsys):
    shutil.copytree(undisturbed / "teachers", tmp_path / "teachers")
    assert main(training(tmp_path, "--config.train.learning_rate=1e30")) == 2
    assert "a lower train.learning_rate" in capsys.readouterr().err
    state = running.checkpoint(tmp_path)
    assert all(np.isfinite(x).all() for x in state["parameters"].values())


def test_a_lack_of_memory_names_the_settings_to_change():
    with pytest.raises(UserError, match=r"train\.accumulate"), faults.explained(training=True):
        jnp.zeros((2**28, 2**28)).block_until_ready()


@pytest.mark.skipif(not FULL_DISK.exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    with pytest.raises(UserError, match="disk is full"), faults.explained(training=True):
        FULL_DISK.write_text("x")


def test_a_full_disk_leaves_the_earlier_model_whole(undisturbed, tmp_path):
    def write(folder):
        (folder / "config.json").write_text("{}")
        raise safetensors.SafetensorError(f"I/O error: {os.strerror(errno.ENOSPC)} (os error 28)")

    folder = shutil.copytree(undisturbed / "model", tmp_path / "model")
    with pytest.raises(UserError, match="disk is full"), faults.explained(training=True):
        model_folder.save(folder, write)
    np.testing.assert_equal(running.weights(tmp_path), running.weights(undisturbed))
    assert list(tmp_path.iterdir()) == [folder]


def test_other_errors_are_not_explained_away():
    with pytest.raises(KeyError), faults.explained(training=True):
        raise KeyError("name")


def test_sigterm_outside_the_loop_ends_the_command_at_once():
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(Stopped) as stop, faults.explained(training=False):
        signal.raise_signal(signal.SIGTERM)
    assert stop.value.status == 143 and signal.getsignal(signal.SIGTERM) == before


@pytest.mark.parametrize("error", [Stopped("stopped", 143), KeyboardInterrupt()])
def test_a_signal_that_lands_in_a_finaliser_is_not_lost(error):
    class Doomed:
        def __del__(self):
            raise error

    # A job in the background starts with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(type(error)), faults.explained(training=False):
        Doomed()
        time.sleep(10)
    signal.signal(signal.SIGINT, before)


def test_a_checkpoint_in_a_newer_format_is_refused(training, undisturbed, tmp_path, capsys):
    workdir = shutil.copytree(undisturbed, tmp_path / "run")
    (workdir / "metrics.json").unlink()
    file = workdir / "checkpoints/12/_CHECKPOINT_METADATA"
    metadata = json.loads(file.read_text())
    metadata["custom_metadata"]["format_version"] = 99
    file.write_text(json.dumps(metadata))
    assert main(training(workdir)) == 2
    assert "checkpoints/12 is in format 99" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named(training, undisturbed, tmp_path, capsys):
    workdir = shutil.copytree(undisturbed, tmp_path / "run")
    shutil.rmtree(workdir / "checkpoints/12/default/ocdbt.process_0")
    assert main(training(workdir, "--config.train.epochs=7")) == 2
    assert "checkpoints/12 is damaged" in capsys.readouterr().err
