"""The search loop and its constraints, driven by made-up scores."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ice_jax.decoding.pointing import PointerRules
from ice_jax.decoding.search import greedy_search
from ice_jax.models.heads import Distribution, Text, VocabularyHead
from tests.building import model_for, typed

DOCUMENT = typed(
    "Floods cut rice output and rice prices rose.",
    (("Supply Decrease", {"product": ["rice"]}), ("Supply", {"region": ["rice"]})),
)


def test_search_stops_each_row_at_its_end_and_leaves_idle_rows_alone():
    script = jnp.array([[3, 2, 1, 3], [1, 3, 3, 3], [2, 2, 2, 2], [3, 3, 3, 3]])

    def step(last, index, state):
        log_probs = jnp.log(0.1 + 0.6 * jax.nn.one_hot(script[:, index], 4))
        return Distribution(log_probs[:, None], jnp.arange(4)[None, None]), state

    active = jnp.array([True, True, True, False])
    ids, log_probs = greedy_search(step, (), active, start_id=0, end_id=1, steps=4)
    assert ids.tolist() == [[3, 2, 1, 1], [1, 1, 1, 1], [2, 2, 2, 2], [1, 1, 1, 1]]
    np.testing.assert_allclose(np.exp(log_probs.sum(axis=1)), 0.7 ** np.array([3, 1, 4, 0]), 1e-5)


@pytest.mark.parametrize("spelled", [False, True])
def test_random_scores_give_only_whole_templates_of_known_types_and_real_spans(tiny_bert, spelled):
    settings = {"model__head": "vocabulary", "task__spell_types": spelled}
    model = model_for("student.py", tiny_bert, [DOCUMENT], **settings)
    task, rows, size = model.task, 64, model.architecture["vocab_size"]
    (tokens,) = task.tokenize([DOCUMENT.text])
    ids = jnp.tile(np.append(tokens.ids, [7, 8]), (rows, 1))
    text = Text(ids, jnp.tile(jnp.arange(ids.shape[1]) < len(tokens), (rows, 1)), None, None)
    grammar = task.template.grammar()

    def step(last, index, progress):
        moved = grammar.advance(progress, last, text)
        progress = jax.tree.map(lambda new, old: jnp.where(index > 0, new, old), moved, progress)
        noise = jax.random.normal(jax.random.key(index), (rows, 1, size))
        return grammar.restrict(
            Distribution(noise, jnp.arange(size)[None, None]), progress, text
        ), progress

    start = grammar.start(VocabularyHead(task.label_ids, 0, "float32"), text)
    end = task.tokenizer.end_id
    generated = greedy_search(step, start, jnp.ones(rows, bool), 0, end, 400)
    counts, argument_lengths, argument_counts = set(), set(), set()
    for row in generated.ids.tolist():
        output = row[: row.index(end)]
        fillings = [filling for filling, _ in task.template.read(output)]
        assert task.template.write(fillings, task.template.slots).ids == output
        counts.add(len(fillings))
        for slot, values in (item for filling in fillings for item in filling.items()):
            if slot.role is None:
                assert [tuple(value) in task.template.type_names for value in values] == [True]
            else:
                assert all(tokens.find(value) for value in values)
                argument_lengths.update(map(len, values))
                argument_counts.add(len(values))
    assert counts >= {0, 1, 2} and argument_counts >= {0, 1, 2} and argument_lengths >= {1, 2, 3}


@pytest.mark.parametrize(
    ("null", "forced", "column"),
    [(0.4, 0, 1), (0.6, 0, 0), (0.9, 2, 1)],
    ids=["on", "ends", "forced"],
)
def test_a_list_ends_only_when_ending_is_likelier_than_all_positions_together(null, forced, column):
    text = Text(jnp.ones((1, 3), int), jnp.ones((1, 3), int), jnp.full((1, 3), 3), None)
    probabilities = np.array([null, *(1 - null) * np.array([0.5, 0.3, 0.2])])
    rules = PointerRules(forced)
    scores = Distribution(jnp.log(probabilities)[None, None], None)
    log_probs = rules.restrict(scores, rules.start(None, text), text).log_probs[0, 0]
    assert log_probs.argmax() == column
    assert np.exp(log_probs.max()) == pytest.approx(probabilities[column])
