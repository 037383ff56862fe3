"""The search loop on a made-up model, against trying every output."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ice_jax.decoding.constraints import UNDECIDED, Constraint, Grammar
from ice_jax.decoding.search import Past, Search
from ice_jax.models.heads import Distribution, Text, VocabularyHead

END, START, TOKENS, STEPS, ROWS, STATES = 0, 3, 4, 4, 24, 101
# The model's past is a hash of all that it has read, so a token lost or read twice shows.
LOGITS = np.random.default_rng(0).normal(size=(ROWS, STATES, TOKENS)).astype(np.float32)
TEXT = Text(*[jnp.zeros((ROWS, 1), int)] * 2, *[None] * 4)
# Two choices, with tokens between them that leave none.
SENTENCES = [(1, 2, 1, 3), (1, 2, 1, 2), (2, 3, 1), (2, 3, 2), (2, 3, 3), (3, 1), (3, 2)]


def read(state, token):
    return (7 * state + token + 1) % STATES


def final_beams(constraint, beams, tokens, script=(), voting=False):
    def step(feed, past):
        state = past.own
        for place in range(constraint.run):
            state = jnp.where(place < feed.counts, read(state, feed.ids[..., place]), state)
        log_probs = jax.nn.log_softmax(jnp.asarray(LOGITS)[jnp.arange(ROWS)[:, None], state])
        log_probs = jnp.pad(log_probs, [(0, 0), (0, 0), (0, 1)], constant_values=-1e9)
        return Distribution(log_probs, jnp.arange(TOKENS + 1)[None, None]), Past(state, ())

    def run():
        search = Search(constraint, START, END, STEPS, beams, voting)
        head = VocabularyHead(range(TOKENS), 0, "float32").narrowed()
        first = search.start(ROWS, constraint.start(head, TEXT))
        wanted = jnp.array([[*script, *[UNDECIDED] * (STEPS - len(script))]] * ROWS)
        past = Past(jnp.zeros((ROWS, beams), int), ())
        stop = None if voting else 0.5
        return search.run(step, first, past, TEXT, wanted, stop=stop, tokens=tokens)[0]

    return jax.device_get(jax.jit(run)())


def searched(*arguments, **options):
    found = final_beams(*arguments, **options)
    best = zip(found.ids[:, 0], found.log_probs[:, 0], found.length[:, 0], strict=True)
    return [(tuple(ids[1:length]), log_probs[1:length]) for ids, log_probs, length in best]


def choices(outputs, prefix):
    return sorted({(*o, END)[len(prefix)] for o in outputs if o[: len(prefix)] == prefix})


def log_probs_of(row, output, outputs):
    """Of each token and the end, among the tokens that some output has there."""
    state, found = read(0, START), []
    for place, token in enumerate((*output, END)[:STEPS]):
        logits = LOGITS[row, state]
        found.append(logits[token] - np.logaddexp.reduce(logits[choices(outputs, output[:place])]))
        state = read(state, token)
    return np.array(found)


def greedy(row, outputs):
    state, output = read(0, START), ()
    while len(output) < STEPS:
        token = max(choices(outputs, output), key=LOGITS[row, state].__getitem__)
        if token == END:
            break
        state, output = read(state, token), (*output, token)
    return output


def language(constrained):
    if not constrained:
        lengths = range(STEPS + 1)
        return Constraint(), [o for n in lengths for o in itertools.product((1, 2, 3), repeat=n)]
    grammar = Grammar(range(TOKENS))
    for sentence in SENTENCES:
        grammar.add_path(0, [*sentence, END])
    return grammar, SENTENCES


@pytest.mark.parametrize("constrained", [False, True])
def test_one_beam_is_greedy_and_enough_beams_find_the_likeliest_output(constrained):
    constraint, outputs = language(constrained)
    likeliest = [max(outputs, key=lambda o: log_probs_of(r, o, outputs).sum()) for r in range(ROWS)]
    stepwise = [greedy(row, outputs) for row in range(ROWS)]
    assert likeliest != stepwise
    for beams, expected in (1, stepwise), (7 if constrained else 40, likeliest):
        # With room for a quarter of the rows, the others have to wait.
        found = searched(constraint, beams, beams * constraint.run * ROWS // 4)
        assert [ids for ids, _ in found] == expected
        for row, (ids, log_probs) in enumerate(found):
            np.testing.assert_allclose(
                log_probs, log_probs_of(row, ids, outputs)[: len(ids)], atol=1e-5
            )


def test_beams_go_on_from_a_scripted_beginning():
    constraint, outputs = language(False)
    begun = [output for output in outputs if output[:2] == (2, 1)]
    for row, (ids, _) in enumerate(searched(constraint, 6, 6 * ROWS, script=(2, 1))):
        assert ids == max(begun, key=lambda output: log_probs_of(row, output, outputs).sum())


def ballots(constraint, beams):
    found = final_beams(constraint, beams, beams * constraint.run * ROWS // 4, voting=True)
    shares = np.asarray(jax.nn.softmax(found.score))
    return [
        {tuple(ids[1:length]): share for ids, length, share in zip(*row, strict=True) if share}
        for row in zip(found.ids, found.length, shares, strict=True)
    ]


def test_enough_ballots_are_the_whole_distribution(monkeypatch):
    monkeypatch.setattr("ice_jax.decoding.search._VOTING_MARGIN", 100)
    constraint, outputs = language(True)
    for row, shares in enumerate(ballots(constraint, len(outputs))):
        exact = {output: np.exp(log_probs_of(row, output, outputs).sum()) for output in outputs}
        assert shares == pytest.approx(exact, abs=1e-5)


def test_few_ballots_do_not_favour_the_short_output():
    """The empty output is one of 28, and three beams cannot hold the long ones."""
    grammar, outputs = Grammar(range(TOKENS)), [(), *itertools.product((1, 2, 3), repeat=3)]
    for output in outputs:
        grammar.add_path(0, [*output, END])
    held = [(row, shares[()]) for row, shares in enumerate(ballots(grammar, 3)) if () in shares]
    assert len(held) > ROWS // 2
    for row, share in held:
        assert share == pytest.approx(np.exp(log_probs_of(row, (), outputs).sum()), abs=1e-5)
