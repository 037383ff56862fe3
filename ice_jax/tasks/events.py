"""Typed cause and effect events, as ICE's models see them."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from ice_jax.data.batching import Example, Source
from ice_jax.data.tokenizing import Tokenized
from ice_jax.data.words import whole_words
from ice_jax.decoding.constraints import Constraint
from ice_jax.decoding.search import Generated
from ice_jax.errors import UserError
from ice_jax.records import Event, Relation, Span
from ice_jax.tasks import mentions, voting
from ice_jax.tasks.one_pass import OnePassTask
from ice_jax.tasks.schema import SIDES, Schema, Slot, argument_spans
from ice_jax.tasks.template import Filling, Template, content_length

# The model that opens a pipeline. It writes only the slots that the second stage is shown.
FIRST_STAGE = "first_stage"


class EventTask(OnePassTask):
    """An input is the text, then the template; a target is one filled template a relation."""

    schema_of = staticmethod(Schema.from_documents)
    unplaced_labels = len(SIDES)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = self.config.task
        self.template = template = Template(self.schema, self.tokenizer, self.first_id, settings)
        self.spellings, self.label_ids = template.spellings, template.label_ids
        self.token_names = template.token_names
        self.markers = list(template.markers.values()) if settings.target == "soft" else []
        self.room -= 1  # The template has an end token of its own.
        # A teacher's templates may take as much room as the target, and the text needs the rest.
        self.max_target_tokens = self.room // 2
        blank = template.prompt_frame + len(template.slots)
        if blank > self.max_target_tokens:
            raise UserError(f"{len(self.schema.roles)} roles are too many for this model's input.")
        self.window_tokens = min(settings.max_text_tokens, self.room - blank)
        self._blank = functools.cache(lambda model: template.prompt([{}], (), self.slots_of(model)))

    def constraint(self, model: str = "student") -> Constraint | None:
        constrained = self.config.decode.constrained
        return self.template.grammar(self.slots_of(model)) if constrained else None

    def slots_of(self, model: str) -> list[Slot]:
        """The slots that a model writes."""
        second = self.config.teachers.pipeline
        return self.schema.shown_to(second) if model == FIRST_STAGE else self.schema.slots

    def spans(self, relation: Relation) -> list[Span]:
        return argument_spans(relation)

    def clipped(self, relation: Relation, window: Tokenized) -> Relation | None:
        """An argument that lies outside counts if its words stand in the window too."""
        events, spans = (relation.cause, relation.effect), argument_spans(relation)
        if any(event.type not in self.template.types for event in events):
            return None
        known = all(role in self.schema.roles for event in events for role in event.arguments)
        if known and all(map(window.holds, spans)):
            return relation
        cause, effect = (self._clipped_event(event, window) for event in events)
        clip = Relation(cause, effect)
        return clip if argument_spans(clip) else None

    def capacity(self, window: Tokenized, relations: Sequence[Relation]) -> int:
        return self.fitting(window, [self._filling(window, relation) for relation in relations])

    def fitting(self, window: Tokenized, fillings: Sequence[Filling]) -> int:
        """How many fit both a target and, whatever it is shown, any teacher's input."""
        template, contents = self.template, itertools.accumulate(map(content_length, fillings))
        return sum(
            count * template.target_frame + content < self.max_target_tokens
            and len(window) + count * template.prompt_frame + content <= self.room
            for count, content in enumerate(contents, 1)
        )

    def example(
        self, window: Tokenized, relations: Sequence[Relation], models: Sequence[str]
    ) -> Example:
        fillings = [self._filling(window, r) for r in sorted(relations, key=_text_order)]
        return self.filled_example(window, fillings, models)

    def filled_example(
        self, window: Tokenized, fillings: Sequence[Filling], models: Sequence[str]
    ) -> Example:
        ids = self._copyable(window).ids.tolist()
        sources = tuple(self._source(ids, fillings, model) for model in models)
        target = self.template.target(fillings, self.slots_of(models[0]))
        return Example(ids, sources, [*target, self.tokenizer.end_id])

    def read(self, window: Tokenized, output: Generated) -> list[Relation]:
        if not output.ballots:
            return super().read(window, output)
        slots = self.template.slots
        ballots = [
            ([filling for filling, _ in self.template.read(ids, slots)], share)
            for ids, share in output.ballots
        ]
        elected = voting.elected(ballots, slots, self.config.decode.vote)
        return [r for won, share in elected for r in self.parsed(window, won, math.log(share))]

    def relations(self, window: Tokenized, ids: Any, log_probs: Any) -> Iterator[Relation]:
        for filling, place in self.template.read(ids, self.template.slots):
            yield from self.parsed(window, filling, sum(log_probs[place]))

    def parsed(self, window: Tokenized, filling: Filling, log_prob: float) -> Iterator[Relation]:
        """The paper's parse. It drops relations of unknown types, and arguments not in the text."""
        types = [self.template.type_of(filling, side) for side in SIDES]
        if not all(types):
            return
        text = self._copyable(window)
        found = [
            (slot, spans)
            for slot, values in filling.items()
            for value in dict.fromkeys(map(tuple, values))
            if slot.role is not None and (spans := text.mentions(value))
        ]
        arguments: dict[str, dict[Any, Any]] = {side: {} for side in SIDES}
        for (slot, _), span in zip(found, mentions.closest([s for _, s in found]), strict=True):
            span = whole_words(text.text, span) if self.schema.whole_words else span
            # The keys of a dict, since two values may widen to one word.
            arguments[slot.side].setdefault(slot.role, {})[span] = None
        cause, effect = map(Event, types, (None, None), arguments.values())
        yield from mentions.with_repeats(window, Relation(cause, effect, score=math.exp(log_prob)))

    def unseen(self, teacher: str, relation: Relation) -> list[Hashable]:
        slots = (slot for slot in self.schema.slots if slot not in self.schema.shown_to(teacher))
        return [(slot, value) for slot in slots for value in slot.values(relation)]

    def _copyable(self, text: Tokenized) -> Tokenized:
        return text.with_stand_ins(self.tokenizer.unknown_id, self.template.stand_ins)

    def _source(self, text: Sequence[int], fillings: Sequence[Filling], model: str) -> Source:
        shown, end = self.schema.shown_to(model), self.tokenizer.end_id
        head = [*self.tokenizer.prefix, *text, end]
        prompt = (
            self.template.prompt(fillings, shown, self.schema.slots)
            if shown
            else self._blank(model)
        )
        groups = [(len(head) + first, len(head) + last) for first, last in prompt.groups]
        return Source([*head, *prompt.ids, end], len(self.tokenizer.prefix), groups)

    def _filling(self, window: Tokenized, relation: Relation) -> Filling:
        text = self._copyable(window)
        filling: dict[Slot, Sequence[Sequence[int]]] = {}
        for slot in self.template.slots:
            event = getattr(relation, slot.side)
            if slot.role is None:
                filling[slot] = [self.template.types[event.type]]
            else:
                runs = map(text.covering, event.arguments.get(slot.role, ()))
                filling[slot] = [text.ids[run].tolist() for run in runs if run]
        return filling

    def _clipped_event(self, event: Event, window: Tokenized) -> Event:
        arguments = {
            role: tuple(filter(None, (_shown(span, window) for span in spans)))
            for role, spans in event.arguments.items()
            if role in self.schema.roles
        }
        return dataclasses.replace(event, arguments=arguments)


def _shown(span: Span, window: Tokenized) -> Span | None:
    if window.holds(span):
        return span
    start = window.text.find(span.text, *window.stretch)
    other = Span(span.text, start, start + len(span.text))
    return other if start >= 0 and window.holds(other) else None


def _text_order(relation: Relation) -> list[int]:
    """By the earliest argument, then the next; relations that tie keep the order given."""
    return sorted({span.start for span in argument_spans(relation)})
