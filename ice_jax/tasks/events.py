"""Typed cause and effect events, as ICE's models see them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ice_jax.data.batching import Example, Source
from ice_jax.data.packing import Packing
from ice_jax.data.tokenizing import Tokenized
from ice_jax.data.words import whole_words
from ice_jax.decoding.constraints import Constraint
from ice_jax.errors import UserError
from ice_jax.records import Document, Event, Relation, Span
from ice_jax.tasks.schema import SIDES, Schema, Slot, argument_spans
from ice_jax.tasks.task import Batches, Coverage, Generate, Task
from ice_jax.tasks.template import Filling, Template


class EventTask(Task):
    """An input is the text, then the template; a target is one filled template a relation."""

    schema_of = staticmethod(Schema.from_documents)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = self.config.task
        self.template = Template(self.schema, self.tokenizer, self.first_id, settings.spell_types)
        self.spellings, self.label_ids = self.template.spellings, self.template.label_ids
        self.markers = list(self.template.markers.values())
        self._max_text_tokens = settings.max_text_tokens
        self.room -= 1  # The template has an end token of its own.
        # A teacher's templates may take as much room as the target, and the text needs the rest.
        self.max_target_tokens = self.room // 2
        if len(self.template.write([{}], ()).ids) > self.max_target_tokens:
            raise UserError(f"{len(self.schema.roles)} roles are too many for this model's input.")
        self.window_tokens = self._text_limit([])

    def constraint(self) -> Constraint | None:
        return self.template.grammar() if self.config.decode.constrained else None

    def batches(
        self, documents: Sequence[Document], models: Sequence[str], row_multiple: int
    ) -> tuple[Batches, Coverage]:
        examples, _, coverage = self.examples(documents, models)
        # A text that lost all of its relations would teach that it has none.
        pairs = zip(examples, documents, strict=True)
        kept = [e for e, document in pairs if len(e.target) > 1 or not document.relations]
        return Packing(kept, self.config.train.batch_size, row_multiple), coverage

    def examples(
        self, documents: Sequence[Document], models: Sequence[str]
    ) -> tuple[list[Example], list[Tokenized], Coverage]:
        """An example a document, with an input for each model, and the text that each one kept."""
        coverage, examples, texts = Coverage(), [], []
        whole_texts = map(self._copyable, self.tokenizer([d.text for d in documents]))
        for document, whole in zip(documents, whole_texts, strict=True):
            relations = sorted(document.relations or (), key=_text_order)
            text, fillings = self._fitted(whole, relations)
            sources = tuple(self._source(text, fillings, model) for model in models)
            target = self.template.write(fillings, self.template.slots).ids
            examples.append(Example(text.ids.tolist(), sources, [*target, self.tokenizer.end_id]))
            texts.append(text)
            self._count(coverage, whole, text, relations, fillings)
        return examples, texts, coverage

    def extract(self, windows: Sequence[Tokenized], generate: Generate) -> list[list[Relation]]:
        texts = [self._copyable(window) for window in windows]
        outputs = generate(
            [Example(t.ids.tolist(), (self._source(t, [], "student"),)) for t in texts]
        )
        return [list(self.relations(t, *output)) for t, output in zip(texts, outputs, strict=True)]

    def relations(self, text: Tokenized, ids: Any, log_probs: Any) -> Iterator[Relation]:
        """The paper's parse. It drops relations of unknown types, and arguments not in the text."""
        for filling, place in self.template.read(ids):
            cause, effect = (self._event(text, filling, side) for side in SIDES)
            if cause and effect:
                yield Relation(cause, effect, score=math.exp(sum(log_probs[place])))

    def _event(self, text: Tokenized, filling: Filling, side: str) -> Event | None:
        types = [self.template.type_names.get(tuple(ids)) for ids in filling[Slot(side, None)]]
        if not types or types[0] is None:
            return None
        arguments = {
            role: self._spans(text, filling[Slot(side, role)]) for role in self.schema.roles
        }
        return Event(types[0], arguments=arguments)

    def _spans(self, text: Tokenized, values: Sequence[Sequence[int]]) -> tuple[Span, ...]:
        spans = filter(None, map(text.find, values))
        return tuple(whole_words(text.text, s) if self.schema.whole_words else s for s in spans)

    def _copyable(self, text: Tokenized) -> Tokenized:
        return text.with_stand_ins(self.tokenizer.unknown_id, self.template.stand_ins)

    def _source(self, text: Tokenized, fillings: Sequence[Filling], model: str) -> Source:
        shown, end = self.schema.shown_to(model), self.tokenizer.end_id
        head = [*self.tokenizer.prefix, *text.ids.tolist(), end]
        template = self.template.write(fillings if shown else [{}], shown, offset=len(head))
        return Source([*head, *template.ids, end], len(self.tokenizer.prefix), template.groups)

    def _text_limit(self, fillings: Sequence[Filling]) -> int:
        """The same for every model: no teacher's templates are longer than the target."""
        written = self.template.write(fillings or [{}], self.template.slots if fillings else ())
        return min(self._max_text_tokens, self.room - len(written.ids))

    def _fitted(
        self, whole: Tokenized, relations: Sequence[Relation]
    ) -> tuple[Tokenized, list[Filling]]:
        """As much of the text, and as many of its relations, as the model has room for."""
        kept, fillings, length = [], [], 0
        for relation in relations:
            if filling := self._filling(whole, relation, self._max_text_tokens):
                length += len(self.template.write([filling], self.template.slots).ids)
                if length < self.max_target_tokens:
                    kept.append(relation)
                    fillings.append(filling)
        limit = self._text_limit(fillings)
        refilled = (self._filling(whole, relation, limit) for relation in kept)
        return whole[:limit], [filling for filling in refilled if filling]

    def _filling(self, whole: Tokenized, relation: Relation, limit: int) -> Filling | None:
        """None if the relation has a type outside the schema, or lies wholly past the limit."""
        filling: dict[Slot, list[Sequence[int]]] = {}
        for slot in self.template.slots:
            event = getattr(relation, slot.side)
            if slot.role is not None:
                runs = filter(None, map(whole.covering, event.arguments.get(slot.role, ())))
                filling[slot] = [whole.ids[run].tolist() for run in runs if run.stop <= limit]
            elif event.type in self.template.types:
                filling[slot] = [self.template.types[event.type]]
            else:
                return None
        lost_all = argument_spans(relation) and sum(map(len, filling.values())) == len(SIDES)
        return None if lost_all else filling

    def _count(
        self,
        coverage: Coverage,
        whole: Tokenized,
        text: Tokenized,
        relations: Sequence[Relation],
        fillings: Sequence[Filling],
    ) -> None:
        spans = [span for relation in relations for span in argument_spans(relation)]
        labels = len(spans) + len(SIDES) * len(relations)
        kept = sum(len(values) for filling in fillings for values in filling.values())
        runs = ((span, whole.covering(span)) for span in spans)
        coverage.texts += 1
        coverage.texts_cut += len(text) < len(whole)
        coverage.labels += labels
        coverage.labels_lost += labels - kept
        coverage.labels_widened += sum(whole.span(run) != span for span, run in runs if run)


def _text_order(relation: Relation) -> list[int]:
    """By the earliest argument, then the next; relations that tie keep the order given."""
    return sorted({span.start for span in argument_spans(relation)})
