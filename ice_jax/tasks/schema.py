"""The event types and roles of a data set, and the slots that they give a relation."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

from ice_jax.errors import UserError
from ice_jax.records import Document, Relation

SIDES = ("cause", "effect")


class Slot(NamedTuple):
    side: str
    role: str | None  # None is the event's type.

    def values(self, relation: Relation) -> list[str]:
        event = getattr(relation, self.side)
        if self.role is None:
            return [event.type]
        return [span.text for span in event.arguments.get(self.role, ())]


@dataclasses.dataclass(frozen=True)
class Schema:
    types: tuple[str, ...]
    roles: tuple[str, ...]

    @classmethod
    def from_documents(cls, documents: Sequence[Document]) -> Self:
        events = []
        for number, document in enumerate(documents, 1):
            for relation in document.relations or ():
                if relation.cause.type is None or relation.effect.type is None:
                    raise UserError(
                        f"Training record {document.id or number} has an event without a type. "
                        "ICE learns typed events."
                    )
                events += [relation.cause, relation.effect]
        if not events:
            raise UserError("The training data holds no relation to learn from.")
        # The fullest events come first, because they show the order that the data gives its roles.
        events.sort(key=lambda event: -len(event.arguments))
        roles = dict.fromkeys(role for event in events for role in event.arguments)
        return cls(tuple(sorted({str(event.type) for event in events})), tuple(roles))

    @property
    def slots(self) -> list[Slot]:
        return [Slot(side, role) for side in SIDES for role in (None, *self.roles)]

    def shown_to(self, model: str) -> list[Slot]:
        """The slots whose answers a model finds in its input: a teacher's privilege."""
        return {
            "arguments": [slot for slot in self.slots if slot.role is None],
            "effect": [slot for slot in self.slots if slot.side == "cause"],
        }.get(model, [])
