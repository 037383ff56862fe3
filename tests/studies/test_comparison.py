import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from ice_jax import metrics
from ice_jax.data import splits
from ice_jax.data.files import write_records
from ice_jax.data.inputs import read_documents
from ice_jax.extractor import Extractor
from ice_jax.main import main
from ice_jax.studies import plot, published, tables
from ice_jax.studies.plan import plan
from ice_jax.studies.results import Result, Sheet
from tests.building import spanned, typed


def f1(right):
    """Of a model that finds that many of ten relations, and nothing false."""
    return 200 * right / (right + 10)


def interrupt(config):
    raise KeyboardInterrupt


def test_the_table_has_each_variants_mean_and_spread_and_each_seeds_interval(trainer):
    trainer.right = lambda config: (7 if config.teachers.names else 2) + config.seed**2
    assert trainer.command("compare", "--variants=,no_teachers", "--seeds=0,1") == 0
    header, base, plain, _, *intervals = trainer.rows()
    assert header[:4] == ["system", "split", "seeds", "ece"]
    for row, name, rights in ((base, "base", [7, 8]), (plain, "no_teachers", [2, 3])):
        values = f1(np.array(rights))
        assert row[:4] == [
            name,
            "labels.jsonl",
            "2",
            f"{values.mean():.2f} ± {values.std(ddof=1):.2f}",
        ]
    gold = list(read_documents(str(trainer.data)))
    for seed, row in enumerate(intervals):
        pair = [
            list(read_documents(str(trainer.workdir / name / f"seed-{seed}/predictions.jsonl")))
            for name in ("no_teachers", "base")
        ]
        _, low, high = metrics.f1_difference(gold, *pair, "ece")
        difference = f1(2 + seed) - f1(7 + seed)
        assert row == ["no_teachers", str(seed), f"{difference:+.2f}", f"{low:+.2f} to {high:+.2f}"]
    assert len(intervals) == 2
    assert (trainer.workdir / "results.md").read_text() in trainer.out
    saved = json.loads((trainer.workdir / "results.json").read_text())["runs"]
    assert [run["figures"]["ece"] for run in saved] == pytest.approx([f1(n) for n in (7, 2, 8, 3)])


@pytest.mark.parametrize(
    ("variant", "own"),
    [
        *((name, []) for name in ("no_teachers", "no_eae", "no_ceot", "no_adaptive")),
        ("ce_pipeline", []),
        ("train.epochs=3+distill.kl=0", []),
        ("mkd", ["plain_1", "plain_2"]),
        ("train.learning_rate=1e-3", ["arguments", "effect"]),
        ("teachers.epochs=5", ["arguments", "effect"]),
        *((name, ["start", "arguments", "effect"]) for name in ("manual", "data.fraction=0.5")),
        ("start.epochs=9", ["start", "arguments", "effect"]),
        ("bart_ece", ["start"]),
    ],
)
def test_a_variant_trains_only_the_stages_that_it_changes(trainer, variant, own):
    assert trainer.command("compare") == 0
    trainer.trained.clear()
    assert trainer.command("compare", f"--variants={variant}") == 0
    assert trainer.trained == [*own, "student"]


def test_seeds_share_nothing_and_shared_stages_keep_no_checkpoints(trainer):
    assert trainer.command("compare", "--seeds=0,1") == 0
    assert trainer.trained == ["start", "arguments", "effect", "student"] * 2
    assert not list(trainer.workdir.glob("shared/*/checkpoints"))
    assert len(list(trainer.workdir.glob("base/*/checkpoints"))) == 2


def test_it_resumes_after_an_interruption_and_a_move(trainer, tmp_path):
    trainer.right = lambda config: interrupt(config) if config.seed else 5
    assert trainer.command("compare", "--seeds=0,1") == 130
    trainer.workdir = shutil.move(trainer.workdir, tmp_path / "moved")
    trainer.right, trainer.trained = lambda config: 5, []
    assert trainer.command("compare", "--seeds=0,1", "--config.train.remat=true") == 0
    assert trainer.trained == ["student"] and trainer.calls[-1].seed == 1
    assert trainer.command("compare", "--seeds=0,1", "--config.train.epochs=9") == 0
    assert trainer.trained == ["student"] * 3


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.distill.kl=0.1", "distill.kl was 0.5, now 0.1"),
        ("--config.decode.beams=4", "decode.beams was 8, now 4"),
        ("--config.teachers.epochs=9", "teachers/arguments differs"),
    ],
)
def test_other_settings_on_finished_runs_are_refused_before_any_training(trainer, flag, message):
    assert trainer.command("compare", "--seeds=1") == 0
    assert trainer.command("compare", "--seeds=0,1", flag) == 2
    assert message in trainer.err and len(trainer.calls) == 1


def test_changed_labels_are_not_scored_with_the_old_models(trainer):
    assert trainer.command("compare") == 0
    write_records(list(read_documents(str(trainer.data)))[1:], trainer.data)
    assert trainer.command("compare") == 2
    assert "the data" in trainer.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--variants=base,mdk"], "no variant 'mdk'"),
        (["--variants=distill.lk=0"], "no setting 'distill.lk'"),
        (
            ["--variants=base,no_ceot", "--config.distill.encoder_ot=1"],
            "differ in distill.encoder_ot",
        ),
        (["--variants=base,seed=1"], "--seeds"),
        (["--seeds=0,x"], "seed must be a whole number"),
        (["--seeds=0,1", "--config.seed=2"], "also given as a list"),
        (["--fractions=10,50"], "at most 1"),
        (["--score=strict"], "no score 'strict'"),
        (["--test=absent.jsonl"], "cannot read absent.jsonl"),
        (["--config.train.stage=effect"], "of students"),
    ],
)
def test_mistakes_are_refused_before_any_training(trainer, flags, message):
    assert trainer.command("compare", *flags) == 2
    assert message in trainer.err and not trainer.calls


def test_variants_with_different_dev_texts_are_refused(trainer, capsys):
    variants = f"--variants=base,data.dev={trainer.data}"
    assert (
        main(["compare", "--config=configs/demo.py", f"--workdir={trainer.workdir}", variants]) == 2
    )
    assert "different texts" in capsys.readouterr().err and not trainer.calls


def test_another_split_is_predicted_only_when_asked_and_once_a_model(trainer, monkeypatch):
    loaded = []

    class Silent:
        def stream(self, documents):
            return (dataclasses.replace(document, relations=()) for document in documents)

    monkeypatch.setattr(Extractor, "load", lambda *given: loaded.append(given) or Silent())
    assert trainer.command("compare") == 0 and not loaded
    for _ in range(2):
        assert trainer.command("compare", "--test=sample:dev") == 0
        assert trainer.rows()[1][3] == f"{f1(5):.2f}"
        assert trainer.rows()[3][:4] == ["base", "sample:dev", "1", "0.00"]
        assert len(loaded) == 1
    assert trainer.command("compare", "--test=sample:dev", "--config.train.epochs=9") == 0
    assert len(loaded) == 2


def test_span_runs_are_compared_by_their_own_scores(trainer):
    write_records(
        [spanned(f"Rain {n}, so floods.", ("Rain", "floods", "so")) for n in range(10)],
        trainer.data,
    )
    assert (
        trainer.command("compare", "--variants=base,distilled", config="configs/spans.py:cpu") == 0
    )
    assert trainer.rows()[0][3:] == ["strict", "sentence", "cnc_2022", "cnc_2023"]
    assert "strict on labels.jsonl, less that of base" in trainer.out
    assert trainer.trained == ["student", "start", "cause", "effect", "student"]


def sheet_of(runs, figures):
    gold = [spanned("Rain, so floods.", ("Rain", "floods"))]
    return Sheet("dev", gold, [Result(run, figures(run.config), gold) for run in runs])


def summary(runs, **figures):
    table = tables.render(sheet_of(runs, lambda config: figures), "strict").split("\n\n")[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def test_published_figures_stand_under_their_counterparts_with_their_split():
    variants = ["base", "no_eae+no_eee", "distill.kl=0", "data.fraction=0.5"]
    rows = summary(plan("configs/student.py:cpu", {}, variants), ece=1)
    assert [row[0] for row in rows[:7]] == [
        *("base", "ICE, published", "no_eae+no_eee", "Student, published", "distill.kl=0"),
        *("data.fraction=0.5, 50% of train", "DualCor, published"),
    ]
    assert rows[1][1:] == ["ece-ccks:test", "", "55.02"]
    rows = summary(plan("configs/spans.py:paper", {}, ["ecs"]), cnc_2022=1, cross_entropy=0.5)
    assert rows == [
        ["ecs", "dev", "1", "1.00", "0.500"],
        ["T5-ECS, published", "cnc-v1:dev", "", "73.5 ± 2", "0.168"],
    ]


@pytest.mark.parametrize("config", ["student.py", "spans.py:paper"])
def test_every_published_counterpart_is_a_variant_on_the_papers_corpus(config):
    corpus = plan(f"configs/{config}", {}, ["base"])[0].config.data.train
    variants = ["+".join(names) for s in published.trained_on(corpus) for names in s.variants]
    runs = plan(f"configs/{config}", {}, variants)
    assert len(runs) >= 5 and {run.config.data.train for run in runs} == {corpus}


def test_the_plot_has_each_variants_means_and_spreads_in_order_of_fraction():
    runs = plan("configs/student.py", {}, ["base", "mkd"], ["0", "2"], ["1", "0.25"])
    figure = plot.draw(sheet_of(runs, lambda c: {"ece": 40 * c.data.fraction + c.seed}))
    assert [text.get_text() for text in figure.legends[0].texts] == ["base", "mkd"]
    line, _, (bars,) = figure.axes[0].containers[1]
    assert line.get_xydata().tolist() == [[25, 11], [100, 41]]
    assert bars.get_segments()[0][:, 1] == pytest.approx([11 - 2**0.5, 11 + 2**0.5])


def test_fractions_draw_the_plot_or_say_what_it_needs(trainer, monkeypatch):
    trainer.right = lambda config: int(10 * config.data.fraction)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        assert trainer.command("compare", "--fractions=0.5,1") == 0
    assert "ice-jax[plot]" in trainer.out
    assert [row[3] for row in trainer.rows()[1:]] == [f"{f1(5):.2f}", "100.00"]
    assert trainer.command("compare", "--fractions=0.5,1") == 0
    assert (trainer.workdir / "low-resource.png").read_bytes().startswith(b"\x89PNG")
    assert len(trainer.calls) == 2


def test_a_mistaken_variant_is_refused_without_importing_jax():
    program = (
        "import sys; from ice_jax.main import main; "
        "print(main(['compare', '--config=configs/demo.py', '--variants=x']), 'jax' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "2 False\n"


def test_real_runs_share_their_start_and_teacher(tiny_bart, tmp_path, capsys):
    data, study = tmp_path / "labels.jsonl", tmp_path / "study"
    write_records([typed("Drought lifted tea.", (("Dry", {}), ("Rise", {"good": ["tea"]})))], data)
    settings = {
        **{"data.train": data, "data.dev": data, "model.name": tiny_bart, "train.max_steps": 1},
        **{"model.encoder_layers": 1, "model.decoder_layers": 1, "model.dtype": "float32"},
        # The student's step would take longer to compile than all the rest.
        **{"train.epochs": 0, "train.dropout": 0, "train.attention_dropout": 0},
    }
    flags = [f"--config.{name}={value}" for name, value in settings.items()]
    variants = "--variants=no_eae,no_eae+distill.kl=0"
    command = ["compare", "--config=configs/student.py", variants, f"--workdir={study}", *flags]
    assert main([*command, f"--test={data}"]) == 0
    first, second = capsys.readouterr().err.split("Run 2 of 2")
    assert "reusing" not in first and "start: reusing" in second and "effect: reusing" in second
    assert sorted(path.name.split("-")[0] for path in study.glob("shared/*")) == ["effect", "start"]
    assert len(list(study.glob("*/seed-0/teachers/effect/model/model.safetensors"))) == 2
    on_dev, on_test = study.glob("no_eae/seed-0/*.jsonl"), study.glob("no_eae/seed-0/tests/*")
    digests = [splits.digest(list(read_documents(str(path)))) for path in (*on_dev, *on_test)]
    assert len(digests) == 2 and digests[0] == digests[1]
