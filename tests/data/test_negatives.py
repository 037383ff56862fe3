from ice_jax.data.negatives import made_from
from tests.building import typed

DROUGHT = typed(
    "Traders met on Monday, drought in Brazil pushed up coffee, and coffee stocks fell by 1,000.",
    (("Drought", {"region": ["Brazil"]}), ("Price Increase", {"product": ["coffee"]})),
)


def test_texts_are_made_of_whole_clauses_that_lack_a_side():
    made = made_from([DROUGHT] * 10, 3)
    assert len(made) == 30
    assert all(document.relations == () and document.text.endswith(".") for document in made)
    rest = " ".join(document.text for document in made)
    for clause in ("Traders met on Monday", "and coffee stocks fell by 1,000"):
        assert clause in rest
        rest = rest.replace(clause, "")
    assert not rest.strip(" ,.")


def test_an_event_without_arguments_may_be_in_any_clause():
    bare = typed("Traders met on Monday, and prices rose.", (("Meeting", {}), ("Rise", {})))
    assert made_from([bare], 5) == []


def test_they_are_the_same_every_time():
    assert made_from([DROUGHT], 9) == made_from([DROUGHT], 9)
    assert made_from([DROUGHT], 0) == []


def test_only_what_the_data_lacks_is_made():
    plain = typed("Markets were shut.")
    assert len(made_from([DROUGHT] * 10 + [plain] * 2, 0.5)) == 3
    assert made_from([DROUGHT] * 10 + [plain] * 6, 0.5) == []
