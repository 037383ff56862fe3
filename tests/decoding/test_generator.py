"""Whole networks through the pool, against their texts one by one and the training pass."""

import jax
import numpy as np
import pytest

from ice_jax.data.batching import collate
from ice_jax.data.packing import enclosing_shape
from ice_jax.decoding.generator import Generator
from ice_jax.training.objective import Objective
from tests.building import model_for, spanned, typed

WORDS = ["floods", "cut", "rice", "output", "and", "prices", "rose", "in", "brazil"]
FALL, RISE = ("Supply Decrease", {"product": ["rice"]}), ("Price Increase", {"region": ["brazil"]})
STEPS = 100


def text(number, words):
    return " ".join(["rice", "brazil", *np.random.default_rng(number).choice(WORDS, words)])


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="module")
def events(tiny_t5):
    """More texts than the pool has rows, some of whose outputs outgrow its usual past."""
    documents = [typed(text(n, n % 7), *[(FALL, RISE)] * (n % 3 + 2 * (n == 4))) for n in range(60)]
    model = model_for("student.py", tiny_t5, documents, model__head="vocabulary")
    examples, task = model.task.examples(documents, ["student"])[0], model.task
    assert 64 < max(len(example.target) for example in examples) <= STEPS
    return (
        model,
        Generator(model.blueprint, task.constraint(), task.tokenizer.end_id, STEPS),
        examples,
    )


def typed_example(model, words):
    return model.task.examples([typed(words, (RISE, FALL))], ["student"])[0][0]


def assert_as_one_by_one(generator, parameters, examples):
    together = generator(parameters, examples)
    assert len({tuple(output.ids) for output in together}) > 3
    for example, output in zip(examples, together, strict=True):
        (alone,) = generator(parameters, [example])
        assert output.ids.tolist() == alone.ids.tolist()
        np.testing.assert_allclose(output.log_probs, alone.log_probs, atol=1e-3)


def test_forced_outputs_have_the_odds_of_the_training_pass(events):
    model, generator, examples = events
    objective = Objective(model.blueprint, (), model.config.train, model.config.distill)
    rows = [[example] for example in examples]
    batch = collate(rows, enclosing_shape(rows, len(rows)))
    forward = jax.jit(lambda given: objective.forward(given, batch, batch.sources[0]).distribution)
    whole = np.asarray(forward(model.parameters).log_probs)
    types = [ids[0] for ids in model.task.template.types.values()]
    outputs, compared = generator(model.parameters, examples, forced=True), 0
    for example, output, log_probs in zip(examples, outputs, whole, strict=True):
        assert output.ids.tolist() == list(example.target[:-1])
        for place in np.flatnonzero(np.isin(output.ids, types)):
            among_types = np.logaddexp.reduce(log_probs[place, types])
            expected = log_probs[place, output.ids[place]] - among_types
            assert output.log_probs[place] == pytest.approx(expected, abs=1e-3)
            compared += 1
    assert compared > 100


def test_many_texts_give_what_each_gives_alone(events):
    model, generator, examples = events
    assert_as_one_by_one(generator, jax.device_put(model.parameters), examples)


def test_beams_that_share_a_past_have_the_odds_of_their_outputs_alone(events):
    model, _, examples = events
    limits = model.task.constraint(), model.task.tokenizer.end_id, STEPS
    outputs = Generator(model.blueprint, *limits, beams=3, stop=None)(model.parameters, examples)
    # Enough tokens that the shared past had to grow.
    assert (
        max(len({(*ids[:n],) for ids, _ in o.ballots for n in range(STEPS)}) for o in outputs) > 64
    )
    scripts = [e._replace(target=o.ids.tolist()) for e, o in zip(examples, outputs, strict=True)]
    alone = Generator(model.blueprint, *limits, stop=None)(model.parameters, scripts, forced=True)
    assert all(sum(share for _, share in o.ballots) == pytest.approx(1) for o in outputs)
    for output, other in zip(outputs, alone, strict=True):
        np.testing.assert_allclose(output.log_probs, other.log_probs[: len(output.ids)], atol=1e-3)


def test_shares_of_several_devices_come_back_in_order(events, monkeypatch):
    model, generator, examples = events
    monkeypatch.setattr(generator, "_devices", jax.local_devices()[:1] * 2)
    many = examples + examples[::-1]
    outputs = generator(model.parameters, many, forced=True)
    assert [output.ids.tolist() for output in outputs] == [list(e.target[:-1]) for e in many]
    assert generator(model.parameters, []) == []


def test_a_new_text_of_a_seen_bucket_compiles_nothing(events, caplog):
    model, generator, examples = events
    generator(model.parameters, [examples[0]], forced=True)
    with jax.log_compiles():
        generator(model.parameters, [typed_example(model, "rice and brazil cut")], forced=True)
        assert not caplog.records
        jax.jit(lambda x: x + 1)(0)
        assert caplog.records


def test_beams_of_pointers_do_not_depend_on_the_other_texts(tiny_bart):
    documents = [spanned(text(n, 2 + n), ("rice", "brazil")) for n in range(8)]
    model = model_for("spans.py", tiny_bart, documents, decode__relations=2, decode__beams=3)
    examples = model.task.examples(documents, ["student"])[0]
    assert_as_one_by_one(model.generator(), jax.device_put(model.parameters), examples)
