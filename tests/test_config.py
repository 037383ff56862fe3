from pathlib import Path

import pytest

from ice_jax.config import Config, load_config
from ice_jax.errors import UserError


def test_ices_paper_variant_has_the_published_settings():
    config = load_config("configs/student.py:paper", {})
    assert (config.train.epochs, config.train.batch_size, config.train.learning_rate) == (
        60,
        16,
        3e-5,
    )
    distill = config.distill
    assert (distill.hidden, distill.kl, distill.encoder_ot, distill.decoder_ot) == (
        1e-3,
        0.5,
        0.1,
        0.1,
    )
    assert (config.model.head, config.decode.constrained, config.start.epochs) == (
        "vocabulary",
        False,
        0,
    )


def test_ices_paper_variant_has_none_of_our_recipe():
    config = load_config("configs/student.py:paper", {})
    assert (config.decode.beams, config.decode.vote, config.data.negatives) == (1, 0, 0)


def test_a_teachers_config_differs_from_the_students_only_in_stage_and_length():
    student = load_config("configs/student.py:paper,cpu", {}).flat()
    teacher = load_config("configs/teacher.py:effect,paper,cpu", {}).flat()
    assert {name for name in student if student[name] != teacher[name]} <= {
        "train.stage",
        "train.epochs",
    }
    assert teacher["train.stage"] == "effect"


@pytest.mark.parametrize("variant", ["paper,ecs,large", "large,ecs"])
def test_the_t5_papers_variants_combine_and_imply_its_settings(variant):
    config = load_config(f"configs/spans.py:{variant}", {})
    assert (config.model.name, config.task.effect_first) == ("google-t5/t5-large", True)
    assert (config.train.attention_dropout, config.decode.relations) == (0.4719, 4)
    as_run = load_config("configs/spans.py:as_run", {})
    assert (as_run.task.kind, as_run.train.attention_dropout) == ("triplets", 0.1)


def test_shipped_configs_load_from_any_folder_and_a_local_file_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config("configs/demo.py", {}).data.train == "sample:train"
    Path("configs").mkdir()
    Path("configs/demo.py").write_text(
        "from ice_jax.config import config_dict\n"
        "def get_config(): return config_dict({'seed': 7}, {}, '')\n"
    )
    assert load_config("configs/demo.py", {}).seed == 7


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("train.epochs", "0.5", 0.5),
        ("train.max_steps", "12", 12),
        ("distill.adaptive", "False", False),
        ("teachers.names", "effect", ("effect",)),
        ("teachers.names", "('effect', 'arguments')", ("effect", "arguments")),
        ("teachers.names", "()", ()),
    ],
)
def test_overrides_are_parsed_by_the_settings_type(name, given, value):
    assert Config().updated({name: given}).flat()[name] == value


@pytest.mark.parametrize(
    ("argument", "overrides", "message"),
    [
        ("configs/nowhere.py", {}, "no config file"),
        ("configs/student.py:gpu", {}, "no variant 'gpu'; try: cpu"),
        ("configs/teacher.py", {}, "Name the teacher"),
        ("configs/student.py", {"train.epoch": "2"}, "Did you mean train.epochs"),
        ("configs/student.py", {"train.batch_size": "2.5"}, "whole number"),
        ("configs/student.py", {"train.batch_size": "0"}, "1 or more"),
        ("configs/student.py", {"train.learning_rate": "nan"}, "above 0"),
        ("configs/student.py", {"distill.ipot_beta": "0.01"}, "0.05 or more"),
        ("configs/student.py", {"model.head": "pointer"}, "needs model.head=copy or vocabulary"),
        ("configs/spans.py", {"teachers.names": "arguments"}, "has the teacher 'arguments'"),
        ("configs/spans.py:paper", {"teachers.names": "effect"}, "has no teachers"),
        ("configs/student.py:ce_pipeline,mkd", {}, "distils nothing"),
        ("configs/student.py", {"task.target": "manual"}, "decode.constrained=false"),
        ("configs/student.py", {"data.fraction": "10"}, "at most 1"),
    ],
)
def test_mistakes_are_named(argument, overrides, message):
    with pytest.raises(UserError, match=message):
        load_config(argument, overrides)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[1] / "docs/configuration.md").read_text(encoding="utf-8")
    assert [name for name in Config().flat() if f"`{name}`" not in page] == []
