import json
import subprocess
import sys

import pytest

from ice_jax.main import main


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config=configs/student.py", "--config.train.epochs"], "needs a value"),
        (["--config=configs/student.py", "--config.seed", "x"], "seed must be a whole number"),
        (["--config=configs/demo.py", "--config.data.train=none.jsonl"], "cannot read none.jsonl"),
        (["--config=configs/demo.py", "--config.model.name=./no/such/folder"], "is not a folder"),
        (["--config=configs/demo.py", "--config.mesh.fsdp=7"], "does not divide"),
        (["--config=configs/spans.py", "--config.data.train=sample:train"], "without a span"),
        (["predict", "./no/model", "sample:dev"], "is not a folder"),
        (["predict", ".", "none.txt"], "cannot read none.txt"),
        (["score", "sample:dev", "sample:train"], "no prediction"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_an_output_never_replaces_an_input(tmp_path, capsys):
    texts = tmp_path / "texts.txt"
    texts.write_text("Prices rose.\n")
    assert main(["convert", str(texts), "--output", str(texts)]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert texts.read_text() == "Prices rose.\n"


def test_convert_writes_a_submission(tmp_path, capsys):
    relation = {"cause": {"span": "Rain"}, "effect": {"span": "floods"}, "signal": ["so"]}
    (tmp_path / "a.jsonl").write_text(
        json.dumps({"text": "Rain so floods", "relations": [relation]})
    )
    assert main(["convert", str(tmp_path / "a.jsonl"), "--to", "cnc"]) == 0
    tagged = "<ARG0>Rain</ARG0> <SIG0>so</SIG0> <ARG1>floods</ARG1>"
    assert json.loads(capsys.readouterr().out) == {"index": 0, "prediction": [tagged]}


def test_scoring_imports_no_jax():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "ice_jax.main",
        "score",
        *["sample:dev"] * 2,
    ]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert finished.stdout.splitlines()[1].split() == ["ece", "100.00", "100.00", "100.00"]
    assert "ice_jax.metrics" in finished.stderr and " jax" not in finished.stderr
