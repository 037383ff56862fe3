"""ICE's soft template: its new tokens, and how relations are written in it and read from it.

<Cause> <type> TypeOfCause </type> <region> RegionOfCause </region> ... <Effect> <type> ...
"""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ice_jax.data.tokenizing import Tokenizer
from ice_jax.decoding.constraints import Grammar
from ice_jax.errors import UserError
from ice_jax.tasks.schema import SIDES, Schema, Slot

# A relation as tokens: each slot's values.
Filling = Mapping[Slot, Sequence[Sequence[int]]]
# How many different strings that the tokenizer lacks can be told apart within one window.
_STAND_INS = 32


class Written(NamedTuple):
    ids: list[int]
    groups: list[tuple[int, int]]  # The positions of each slot's two markers.


class Template:
    """New tokens are numbered from `first_id` in a fixed order, which saved models depend on."""

    def __init__(
        self, schema: Schema, tokenizer: Tokenizer, first_id: int, spell_types: bool
    ) -> None:
        self.slots = schema.slots
        self.spellings: list[tuple[int, ...]] = []

        def new_token(words: str) -> int:
            self.spellings.append(tokenizer.spell(words) or (tokenizer.end_id,))
            return first_id + len(self.spellings) - 1

        self._end = tokenizer.end_id
        self._and, self._none = new_token("and"), new_token("none")
        self._sides = {side: new_token(side) for side in SIDES}
        self.markers = {
            role: (new_token(role or "type"), new_token(f"{role or 'type'} ."))
            for role in (None, *schema.roles)
        }
        structure = range(first_id, first_id + len(self.spellings))
        self._placeholders = {
            slot: new_token(f"{slot.role or 'type'} of {slot.side}") for slot in self.slots
        }
        self.types = {
            name: tokenizer.spell(name) if spell_types else (new_token(name),)
            for name in schema.types
        }
        self.type_names = {ids: name for name, ids in self.types.items()}
        if clashes := [name for name, ids in self.types.items() if self.type_names[ids] != name]:
            raise UserError(
                f"The tokenizer cannot tell the type '{clashes[0]}' from another. "
                "Set task.spell_types=false, or choose a model for that language."
            )
        first_stand_in = first_id + len(self.spellings)
        self.stand_ins = range(first_stand_in, first_stand_in + _STAND_INS)
        self.spellings += [(tokenizer.unknown_id,)] * _STAND_INS
        type_ids = itertools.chain(*self.types.values())
        self.label_ids = tuple(dict.fromkeys([self._end, *structure, *type_ids]))

    def write(
        self, fillings: Sequence[Filling], shown: Collection[Slot], offset: int = 0
    ) -> Written:
        """One template a filling, with a placeholder in each slot that is not shown."""
        ids, groups = [], []
        for filling, slot in itertools.product(fillings, self.slots):
            if slot.role is None:
                ids.append(self._sides[slot.side])
            opening, closing = self.markers[slot.role]
            content = self._joined(filling[slot]) if slot in shown else [self._placeholders[slot]]
            first = offset + len(ids)
            groups.append((first, first + len(content) + 1))
            ids += [opening, *content, closing]
        return Written(ids, groups)

    def read(self, ids: Sequence[int]) -> Iterator[tuple[Filling, slice]]:
        """Each relation in any sequence, and where it stands. A slot needs both of its markers."""
        starts = [at for at, token in enumerate(ids) if token == self._sides["cause"]]
        for start, stop in itertools.pairwise([*starts, len(ids)]):
            sides = _split(ids[start:stop], self._sides["effect"])
            if len(sides) > 1:
                events = dict(zip(SIDES, sides, strict=False))
                filling = {slot: self._read_slot(events[slot.side], slot) for slot in self.slots}
                yield filling, slice(start, stop)

    def grammar(self) -> Grammar:
        """Any number of filled templates, then the end."""
        grammar = Grammar(self.label_ids)
        grammar.add_path(0, [self._end], 0)
        state = 0
        for slot in self.slots:
            opening, closing = self.markers[slot.role]
            lead = [self._sides[slot.side]] if slot.role is None else []
            opened = grammar.add_path(state, [*lead, opening])
            state = 0 if slot == self.slots[-1] else grammar.add_state()
            for value in self.types.values() if slot.role is None else [(self._none,)]:
                grammar.add_path(opened, [*value, closing], state)
            if slot.role is not None:
                another = grammar.add_state()
                inside = grammar.add_span(opened, another)
                grammar.add_path(inside, [self._and], another)
                grammar.add_path(inside, [closing], state)
        return grammar

    def _joined(self, values: Sequence[Sequence[int]]) -> list[int]:
        return [token for value in values for token in (self._and, *value)][1:] or [self._none]

    def _read_slot(self, event: list[int], slot: Slot) -> list[list[int]]:
        opening, closing = self.markers[slot.role]
        for opened in _split(event, opening)[1:]:
            content, *after = _split(opened, closing)
            if after:
                return [value for value in _split(content, self._and) if value != [self._none]]
        return []


def _split(ids: Sequence[int], separator: int) -> list[list[int]]:
    parts: list[list[int]] = [[]]
    for token in ids:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
