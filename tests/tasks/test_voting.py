"""Ballots written by hand, through the task's own template and parse."""

import numpy as np
import pytest

from ice_jax.decoding.search import Generated
from tests.building import model_for, typed

TEXT = "Drought in Brazil lifted coffee and sugar, as drought in Peru lifted green tea."


def pair(region, *products, effect="Rise"):
    return ("Drought", {"region": [region]}), (effect, {"product": list(products)})


COFFEE, TEA = pair("Brazil", "coffee"), pair("Peru", "tea")
BOOM, FALL = (pair("Brazil", "coffee", effect=name) for name in ("Boom", "Fall"))
SLUMP = pair("Brazil", "coffee", effect="Slump")
BOTH, SUGAR = pair("Brazil", "coffee", "sugar"), pair("Brazil", "sugar")


@pytest.fixture(scope="module")
def task(tiny_bert):
    documents = [typed(TEXT, COFFEE, BOOM, FALL, SLUMP)]
    return model_for("student.py", tiny_bert, documents, decode__vote=0.3).task


@pytest.mark.parametrize(
    ("ballots", "expected"),
    [
        # The likeliest output has the wrong types.
        ([([BOOM], 0.28), ([COFFEE], 0.26), ([BOTH], 0.24), ([SUGAR], 0.22)], [(BOTH, 0.72)]),
        # Two readings pass, and a third does not.
        ([([COFFEE], 0.5), ([BOOM], 0.35), ([FALL], 0.15)], [(COFFEE, 0.5), (BOOM, 0.35)]),
        # None passes, but there is surely a relation.
        ([([BOOM], 0.29), ([COFFEE], 0.28), ([FALL], 0.23), ([SLUMP], 0.2)], [(BOOM, 0.29)]),
        ([([], 0.55), ([COFFEE], 0.45)], []),
        ([([], 0.4), ([COFFEE], 0.35), ([BOOM], 0.25)], [(COFFEE, 0.35)]),
        # One pair of types twice, in either order.
        ([([COFFEE, TEA], 0.5), ([TEA, COFFEE], 0.3), ([TEA], 0.2)], [(COFFEE, 0.8), (TEA, 1)]),
        # Saying it twice earns no second vote.
        ([([COFFEE], 0.8), ([BOOM, BOOM], 0.2)], [(COFFEE, 0.8)]),
        # Two extents of one argument.
        ([([TEA], 0.6), ([pair("Peru", "green tea")], 0.4)], [(TEA, 1)]),
    ],
)
def test_the_vote(task, ballots, expected):
    def ids(pairs):
        return np.array(task.examples([typed(TEXT, *pairs)], ["student"])[0][0].target[:-1])

    def words(relation):
        events = relation.cause, relation.effect
        return [(e.type, {k: {s.text for s in v} for k, v in e.arguments.items()}) for e in events]

    cast = tuple(
        (np.concatenate([[], *(ids([p]) for p in ps)]).astype(int), s) for ps, s in ballots
    )
    found = task.read(task.whole(TEXT), Generated(cast[0][0], np.zeros(0), cast))
    wanted = typed(TEXT, *(relation for relation, _ in expected)).relations
    assert list(map(words, found)) == list(map(words, wanted))
    assert [relation.score for relation in found] == pytest.approx([s for _, s in expected])
