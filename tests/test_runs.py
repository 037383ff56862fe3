"""Whole runs through the command line, on tiny models."""

import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from ice_jax import Document, Extractor, UserError, work_folder
from ice_jax.data.files import write_records
from ice_jax.data.inputs import read_documents
from ice_jax.main import main
from tests.building import AWKWARD_TEXTS, spanned, spans_of, typed

TYPED = [
    typed("Drought lifted coffee.", (("Drought", {}), ("Rise", {"product": ["coffee"]}))),
    typed("A glut sank oil and gas.", (("Glut", {}), ("Fall", {"product": ["oil", "gas"]}))),
    typed(
        "Drought lifted rice, a glut sank tea.",
        (("Drought", {}), ("Rise", {"product": ["rice"]})),
        (("Glut", {}), ("Fall", {"product": ["tea"]})),
    ),
    typed("Markets were shut."),
]
SPANNED = [
    spanned("Rain fell, so rivers rose.", ("Rain fell", "rivers rose", "so")),
    spanned("Ports shut after a strike.", ("a strike", "Ports shut", "after")),
    spanned("Oil fell; gas followed.", ("Oil fell", "gas followed")),
    spanned("Markets were shut."),
]
SMALL = {
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "model.dtype": "float32",
    "train.batch_size": 4,
    "train.learning_rate": 3e-3,
    "train.dropout": 0.02,
    "train.attention_dropout": 0.02,
}
ICE = {"start.epochs": 200, "start.learning_rate": 1e-2, "teachers.epochs": 30, "train.epochs": 30}


class Run:
    def __init__(self, folder, config, backbone, documents, **settings):
        self.config, self.workdir, self.data = config, folder / "run", folder / "labels.jsonl"
        write_records(documents, self.data)
        data = {"data.train": self.data, "data.dev": self.data, "model.name": backbone}
        self.settings = SMALL | data | settings

    def train(self, workdir=None, config=None, **changes):
        flags = [f"--config.{name}={value}" for name, value in (self.settings | changes).items()]
        workdir = workdir or self.workdir
        return main([f"--config=configs/{config or self.config}", f"--workdir={workdir}", *flags])

    def copy(self, folder):
        return shutil.copytree(self.workdir, folder / "copy")


def results(workdir):
    return json.loads((workdir / "metrics.json").read_text())


def training(workdir):
    return json.loads((workdir / "model/ice_jax.json").read_text())["training"]


def weights(workdir):
    return safetensors.numpy.load_file(workdir / "model/model.safetensors")


@pytest.fixture(scope="module")
def ice(tmp_path_factory, tiny_bart):
    run = Run(tmp_path_factory.mktemp("ice"), "student.py", tiny_bart, TYPED, **ICE)
    assert run.train() == 0
    return run


@pytest.fixture(scope="module")
def extractor(ice):
    return Extractor.load(ice.workdir, "float32")


def test_ice_learns_its_training_texts_with_every_loss_term_at_work(ice):
    figures = results(ice.workdir)
    assert figures["dev"]["ece"]["f1"] == 100
    assert all(figures["losses"][term] > 0 for term in ("gen", "mse", "kl", "eot", "dot"))
    assert set(figures["unseen_slots"]) == {"arguments", "effect"}
    for stage in ("", "teachers/start", "teachers/arguments", "teachers/effect"):
        for part in ("model/ice_jax.json", "checkpoints/*0", "tensorboard/events.*"):
            assert list((ice.workdir / stage).glob(part)), (stage, part)
    assert "Drought lifted coffee." in (ice.workdir / "report.html").read_text(encoding="utf-8")


def test_predict_and_score_repeat_the_runs_figures(ice, tmp_path, capsys):
    output = tmp_path / "predicted.jsonl"
    assert (
        main(["predict", str(ice.workdir / "model"), str(ice.data), "--output", str(output)]) == 0
    )
    capsys.readouterr()
    assert main(["score", str(ice.data), str(output), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == results(ice.workdir)["dev"]


def test_predict_reads_standard_input_and_keeps_ids_and_other_keys(ice, monkeypatch, capsys):
    record = {"id": 7, "text": TYPED[0].text, "desk": "softs"}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(record).encode())))
    assert main(["predict", str(ice.workdir), "-"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["id"], result["meta"]) == ("7", {"desk": "softs"})
    coffee = {"text": "coffee", "start": 15, "end": 21}
    assert result["relations"][0]["effect"] == {"type": "Rise", "arguments": {"product": [coffee]}}


def test_awkward_texts_have_exact_offsets_alone_and_together(extractor):
    texts = [*AWKWARD_TEXTS[:-1], TYPED[2].text]
    together = extractor.extract(texts)
    assert [document.text for document in together] == texts
    assert together[0].relations == together[1].relations == ()
    for document in together:
        (alone,) = extractor.extract(document.text)
        assert [spans_of(r) for r in alone.relations] == [spans_of(r) for r in document.relations]
        scores = [relation.score for relation in document.relations]
        assert scores == sorted(scores, reverse=True) and all(0 <= s <= 1 for s in scores)
        assert Document.from_dict(document.to_dict()) == document


def test_a_finished_run_is_left_alone_and_a_longer_one_goes_on(ice, tmp_path, capsys):
    workdir = ice.copy(tmp_path)
    assert ice.train(workdir) == 0
    assert "already trained for 30 steps" in capsys.readouterr().err
    assert ice.train(workdir, **{"train.epochs": 33}) == 0
    assert "student: resuming from step 30" in capsys.readouterr().err
    assert results(workdir)["steps"] == 33


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"distill.kl": 1, "train.warmup": 0},
            "train.warmup was 0.06, now 0.0; distill.kl was 0.5",
        ),
        ({"seed": 1}, "seed was 0, now 1"),
        ({"train.epochs": 5}, "train.epochs was 30.0, now 5.0"),
        ({"train.max_steps": 5}, "train.max_steps was 0, now 5"),
        ({"data.train": "sample:train"}, "training data was"),
    ],
)
def test_another_config_on_a_used_folder_is_refused_by_name(ice, capsys, changes, message):
    assert ice.train(**changes) == 2
    assert message in capsys.readouterr().err


def test_a_folder_in_use_is_refused(ice, capsys):
    with work_folder.locked(ice.workdir):
        assert ice.train() == 2
    assert "Another run is using" in capsys.readouterr().err


def test_a_student_reuses_teachers_trained_alone_unless_they_began_elsewhere(ice, tmp_path, capsys):
    shutil.copytree(ice.workdir / "teachers/start", tmp_path / "teachers/start")
    for name in ("arguments", "effect"):
        assert ice.train(tmp_path, f"teacher.py:{name}") == 0
    assert not (tmp_path / "model").exists()
    assert ice.train(tmp_path) == 0
    assert "effect: reusing" in capsys.readouterr().err
    np.testing.assert_equal(weights(tmp_path), weights(ice.workdir))

    shutil.rmtree(tmp_path / "teachers/start/model")
    shutil.copytree(tmp_path / "model", tmp_path / "teachers/start/model")
    assert ice.train(tmp_path) == 2
    assert "started from other weights" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variant", "teachers", "terms"),
    [
        ("no_teachers", set(), {"gen"}),
        ("no_eae,no_ceot", {"effect"}, {"gen", "mse", "kl"}),
        ("mkd,no_ceot,no_adaptive", {"plain_1", "plain_2"}, {"gen", "mse", "kl"}),
    ],
)
def test_variants_take_the_students_steps_from_its_start(ice, tmp_path, variant, teachers, terms):
    shutil.copytree(ice.workdir / "teachers", tmp_path / "teachers")
    assert ice.train(tmp_path, f"student.py:{variant}") == 0
    figures = results(tmp_path)
    assert set(figures.get("unseen_slots", ())) == teachers
    assert set(figures["losses"]) == {"loss", *terms}
    assert figures["steps"] == results(ice.workdir)["steps"]
    assert training(tmp_path)["origin"] == training(ice.workdir)["origin"]
    assert figures["dev"]["ece"]["f1"] > 50
    embeddings = [weights(tmp_path / "teachers" / name)["model.shared.weight"] for name in teachers]
    assert len({embedding.tobytes() for embedding in embeddings}) == len(teachers)


def test_negatives_lengthen_the_students_epoch_and_leave_the_start_alone(tmp_path, tiny_bart):
    text = "Traders met on Monday, and drought in Peru lifted coffee."
    pair = ("Drought", {"region": ["Peru"]}), ("Rise", {"product": ["coffee"]})
    settings = {"start.epochs": 1, "train.epochs": 1, "data.negatives": 1, "decode.beams": 1}
    run = Run(tmp_path, "student.py:no_teachers", tiny_bart, [typed(text, pair)] * 4, **settings)
    assert run.train() == 0
    assert [results(run.workdir / stage)["steps"] for stage in ("teachers/start", "")] == [1, 2]


@pytest.mark.parametrize("variant", ["ce_pipeline", "ta_pipeline"])
def test_a_pipelines_folder_holds_both_stages(ice, tmp_path, variant):
    shutil.copytree(ice.workdir / "teachers", tmp_path / "teachers")
    assert ice.train(tmp_path, f"student.py:{variant}", **{"train.epochs": 100}) == 0
    assert set(results(tmp_path)["losses"]) == {"loss", "gen"}
    shutil.rmtree(tmp_path / "teachers")
    found = Extractor.load(tmp_path, "float32").extract([document.text for document in TYPED])
    assert [{(r.cause, r.effect) for r in d.relations} for d in found] == [
        {(r.cause, r.effect) for r in d.relations} for d in TYPED
    ]


@pytest.mark.parametrize("variant", ["bart_ece", "no_teachers,manual", "no_eee,concatenation"])
def test_other_templates_train_and_predict(tmp_path, tiny_bart, variant):
    settings = {"start.epochs": 0, "train.max_steps": 2, "data.fraction": 0.5}
    run = Run(tmp_path, f"student.py:{variant}", tiny_bart, TYPED, **settings)
    assert run.train() == 0
    figures = results(run.workdir)
    assert figures["coverage"]["texts"] == 3
    assert (figures["losses"].get("eot", 0) > 0) == ("no_eee" in variant)
    predictions = list(read_documents(str(run.workdir / "predictions.jsonl")))
    found = Extractor.load(run.workdir, "float32").extract(TYPED)
    assert [len(d.relations) for d in found] == [len(d.relations) for d in predictions]


def test_distilled_spans_learn_from_whole_documents(tmp_path, tiny_t5):
    filler = " ".join([SPANNED[3].text] * 6)
    documents = [
        spanned(f"{filler}\n\n{d.text} {filler}", [span.text for span in spans_of(d.relations[0])])
        for d in SPANNED[:3]
    ]
    lengths = {"start.epochs": 100, "teachers.epochs": 5, "train.epochs": 5}
    rates = {"start.learning_rate": 5e-3, "train.learning_rate": 1e-3}
    sizes = {"task.max_text_tokens": 32, "train.batch_size": 16, "train.score_every": 300}
    run = Run(tmp_path, "spans.py:distilled", tiny_t5, documents, **lengths, **rates, **sizes)
    assert run.train() == 0
    figures = results(run.workdir)
    assert set(figures["losses"]) == {"loss", "gen", "mse", "kl"}
    assert set(figures["unseen_slots"]) == {"cause", "effect"}
    assert (figures["coverage"]["windows"], figures["dev"]["strict"]["f1"]) == (39, 100)
    text = " ".join([filler, SPANNED[0].text] * 2)
    (found,) = Extractor.load(run.workdir, "float32").extract(text)
    starts = sorted(relation.cause.span.start for relation in found.relations)
    assert starts == [text.index("Rain"), text.rindex("Rain")]


def test_what_is_not_a_students_model_is_refused(ice, tmp_path, tiny_bart):
    with pytest.raises(UserError, match="is a teacher"):
        Extractor.load(ice.workdir / "teachers/effect")
    with pytest.raises(UserError, match="holds no trained model"):
        Extractor.load(tiny_bart)
    description = ice.copy(tmp_path) / "model/ice_jax.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="format 99"):
        Extractor.load(description.parent)


def test_the_papers_ice_runs_on_t5_in_bfloat16_over_four_devices(tmp_path, tiny_flan, monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "4")
    settings = {"train.max_steps": 3, "model.dtype": "bfloat16", "mesh.fsdp": 2}
    run = Run(tmp_path, "student.py:paper", tiny_flan, TYPED, **settings)
    flags = [f"--config.{name}={value}" for name, value in run.settings.items()]
    command = [sys.executable, "-m", "ice_jax.main", "--config=configs/student.py:paper", *flags]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "bfloat16 on 4 x cpu" in finished.stderr
    losses = results(tmp_path / "runs/student-paper")["losses"]
    assert all(losses[term] > 0 for term in ("gen", "mse", "kl", "eot"))


def test_the_span_extractor_learns_its_training_texts(tmp_path, tiny_t5, capsys):
    settings = {"train.epochs": 300, "train.learning_rate": 5e-3}
    run = Run(tmp_path, "spans.py", tiny_t5, SPANNED, **settings)
    assert run.train() == 0
    assert "[Rain fell] -(so)-> [rivers rose]" in capsys.readouterr().out
    figures = results(run.workdir)
    assert figures["dev"]["strict"]["f1"] == figures["dev_forced"]["cnc_2023"]["f1"] == 100
    assert figures["dev_forced"]["strict"]["precision"] == pytest.approx(100 * 3 / 16)
    predictions = read_documents(str(run.workdir / "predictions.jsonl"))
    assert [[spans_of(r) for r in d.relations] for d in predictions] == [
        [spans_of(r) for r in d.relations] for d in SPANNED
    ]


def test_the_t5_papers_system_learns_its_training_texts(tmp_path, tiny_t5):
    settings = {"train.epochs": 300, "train.learning_rate": 1e-2, "train.score_every": 300}
    run = Run(
        tmp_path, "spans.py:paper", tiny_t5, SPANNED, **settings, **{"task.max_text_tokens": 24}
    )
    assert run.train() == 0
    figures = results(run.workdir)
    assert figures["dev"]["cnc_2022"]["f1"] == figures["empty_signal_accuracy"] == 100
    assert 0 < figures["cross_entropy"] < 0.1


def test_the_random_baseline_needs_no_training(tmp_path, tiny_t5):
    run = Run(tmp_path, "spans.py:random", tiny_t5, SPANNED)
    assert run.train() == 0
    assert results(run.workdir)["steps"] == 0
    assert len(Extractor.load(run.workdir).extract("Rain, then floods.")[0].relations) == 4
