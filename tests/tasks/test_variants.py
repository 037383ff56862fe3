"""What sets each of the papers' systems apart. tests/test_runs.py trains them."""

import numpy as np
import pytest

from ice_jax.config import load_config
from ice_jax.decoding.search import Generated
from ice_jax.recipes import ICE_VARIANTS
from ice_jax.tasks.events import FIRST_STAGE
from ice_jax.tasks.pipeline import extract_in_two_passes
from tests.building import model_for, spanned, typed

TEXT = "Drought in Brazil lifted coffee and sugar, so tea sold."
DROUGHT = ("Drought", {"region": ["Brazil"]})
DEARER = ("Rise", {"product": ["coffee", "sugar"]})
DOCUMENT = typed(TEXT, (DROUGHT, DEARER))
TWO = typed(TEXT, (DROUGHT, DEARER), (DEARER, ("Boom", {"product": ["tea"]})))


def task_for(variant, folder, document=DOCUMENT):
    return model_for(f"student.py:{variant}", folder, [document]).task


def written(task, ids):
    pieces = {token: piece for piece, token in task.tokenizer.vocabulary()} | task.token_names
    return " ".join(pieces[token] for token in ids).replace(" ##", "")


def seen(task, model, document=DOCUMENT):
    """What a model finds after the text, and its target."""
    (example,), _, _ = task.examples([document], [model])
    after = example.sources[0].ids[len(example.text) + 2 : -1]
    return written(task, after), written(task, example.target[:-1])


def said(ids):
    return Generated(np.array(ids, int), np.full(len(ids), -0.01))


def statements(relations):
    return [(relation.cause, relation.effect) for relation in relations]


@pytest.mark.parametrize(
    ("variant", "changes"),
    [
        ("no_teachers", {"teachers.names": ()}),
        ("mkd", {"teachers.names": ("plain_1", "plain_2")}),
        ("no_eae", {"teachers.names": ("effect",)}),
        ("no_eee", {"teachers.names": ("arguments",)}),
        ("no_eae,no_eee", {"teachers.names": ()}),
        ("no_ceot", {"distill.encoder_ot": 0, "distill.decoder_ot": 0}),
        ("no_adaptive", {"distill.adaptive": False}),
    ],
)
@pytest.mark.parametrize("size", ["cpu", "paper"])
def test_an_ablation_changes_nothing_else(size, variant, changes):
    whole = load_config(f"configs/student.py:{size}", {}).flat()
    for order in (f"{size},{variant}", f"{variant},{size}"):
        assert load_config(f"configs/student.py:{order}", {}).flat() == whole | changes


@pytest.mark.parametrize("variant", ICE_VARIANTS)
def test_every_variant_combines_with_either_size(variant):
    assert load_config(f"configs/student.py:cpu,{variant}", {}).model.decoder_layers > 0
    assert load_config(f"configs/student.py:paper,{variant}", {}).model.head == "vocabulary"


def test_mkds_teachers_see_what_the_student_sees(tiny_bert):
    task = task_for("mkd", tiny_bert, TWO)
    (example,), _, _ = task.examples([TWO], ["student", *task.config.teachers.names, "effect"])
    assert [source == example.sources[0] for source in example.sources] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("variant", "prompt"),
    [
        ("concatenation", "<=Drought> Brazil <None> {} {} {} ."),
        (
            "manual",
            "The cause <=Drought> , the region Brazil , the product <None> , "
            "leads to the effect {} , the region {} , the product {} .",
        ),
    ],
)
def test_other_templates_change_only_the_input(tiny_bert, variant, prompt):
    document = typed(TEXT, (DROUGHT, DEARER), (DEARER, DROUGHT))
    task, soft = (task_for(name, tiny_bert, TWO) for name in (variant, ""))
    places = [f"<{word.title()}OfEffect>" for word in ("type", *task.schema.roles)]
    assert seen(task, "effect")[0] == prompt.format(*places)
    assert seen(task, "student", document)[1] == seen(soft, "student", document)[1]
    (source,) = task.examples([DOCUMENT], ["effect"])[0][0].sources
    groups = [written(task, source.ids[first : last + 1]) for first, last in source.groups]
    assert groups == ["<=Drought>", "Brazil", "<None>", *places]


def test_bart_ece_writes_its_answer_in_words(tiny_bert):
    task = task_for("bart_ece", tiny_bert)
    assert seen(task, "student")[1] == (
        "The cause Drought , the region Brazil , the product <None> , "
        "leads to the effect Rise , the region <None> , the product coffee <and> sugar ."
    )
    assert (task.constraint(), task.markers, task.config.teachers.needed) == (None, [], ())


@pytest.mark.parametrize("backbone", ["tiny_bart", "tiny_t5", "tiny_bert"])
def test_answers_in_words_are_read_back_even_with_a_slot_missing(request, backbone):
    task = task_for("bart_ece", request.getfixturevalue(backbone), TWO)
    (example,), (window,), _ = task.examples([TWO], ["student"])
    found = task.read(window, said(example.target[:-1]))
    assert statements(found) == statements(TWO.relations)
    words = "The cause Drought", ", leads to the effect", "Rise", ", the product", "tea", "."
    (relation,) = task.read(window, said([t for w in words for t in task.tokenizer.spell(w)]))
    assert (relation.cause.arguments, relation.effect.arguments["product"][0].text) == ({}, "tea")


@pytest.mark.parametrize(
    ("variant", "opening"),
    [
        ("ta_pipeline", "<Cause> <type> <=Drought> </type> <Effect> <type> <=Rise> </type>"),
        (
            "ce_pipeline",
            "<Cause> <type> <=Drought> </type> <region> Brazil </region> "
            "<product> <None> </product>",
        ),
    ],
)
def test_a_pipelines_second_stage_is_shown_what_its_first_wrote(tiny_bert, variant, opening):
    task = task_for(variant, tiny_bert, TWO)
    assert seen(task, FIRST_STAGE)[1] == opening
    (first,), (window,), _ = task.examples([TWO], [FIRST_STAGE])
    (taught,), _, _ = task.examples([TWO], [task.config.teachers.pipeline])

    def second(examples):
        assert [example.sources for example in examples] == [taught.sources]
        # It disagrees about the first cause's type, which is not its to decide.
        (drought,), (boom,) = task.template.types["Drought"], task.template.types["Boom"]
        return [said([boom if token == drought else token for token in taught.target[:-1]])]

    outputs = [said([]), said(first.target[:-1])]
    none, found = extract_in_two_passes(task, lambda _: outputs, second, [window, window])
    assert (none.relations, statements(found.relations)) == ([], statements(TWO.relations))


def test_span_teachers_are_shown_one_side_and_scored_on_the_rest(tiny_bert):
    document = spanned(TEXT, ("Drought", "coffee and sugar", "lifted"), ("sugar", "tea sold"))
    task = model_for("spans.py:distilled", tiny_bert, [document]).task
    assert task.config.teachers.names == ("cause", "effect")
    (example,), _, _ = task.examples([document], ["student", "effect", "cause"])
    assert [written(task, s.ids[len(example.text) + 1 :]) for s in example.sources] == [
        "[SEP]",
        "[SEP] cause : Drought cause : sugar [SEP]",
        "[SEP] effect : coffee and sugar effect : tea sold [SEP]",
    ]
    unseen = task.unseen("effect", document.relations[0])
    assert [span.text for _, span in unseen] == ["coffee and sugar", "lifted"]


def test_spans_without_teachers_differ_in_nothing_else():
    distilled = load_config("configs/spans.py:cpu,distilled", {}).flat()
    plain = load_config("configs/spans.py:no_teachers,cpu", {}).flat()
    assert plain == distilled | {"teachers.names": ()} and plain["start.epochs"] > 0
