"""Running a backbone here and in transformers, and the tolerance that the two are held to."""

from typing import NamedTuple

import jax
import numpy as np
import torch
import transformers

from ice_jax.data.batching import Example, Layout, Source
from ice_jax.models import pretrained
from ice_jax.models.network import Blueprint

# For programs that run a few times on tiny arrays, where optimising takes longer than it saves.
QUICK_COMPILATION = {"xla_backend_optimization_level": 0}


class Outputs(NamedTuple):
    encoder: list
    decoder: list
    logits: np.ndarray


def assert_close(actual, expected, name=""):
    """To 1e-4 relative. A sum that cancels keeps its terms' rounding, hence the absolute part."""
    floor = 1e-5 * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, 1e-4, floor, equal_nan=False, err_msg=name)


def assert_same_outputs(actual, expected):
    for number, pair in enumerate(zip(actual, expected, strict=True)):
        for side in ("encoder", "decoder"):
            layers = zip(*(getattr(outputs, side) for outputs in pair), strict=True)
            for depth, states in enumerate(layers):
                assert_close(*states, f"example {number}, {side} layer {depth}")
        assert_close(*(outputs.logits for outputs in pair), f"example {number}, logits")


class Ours:
    """An example is a pair: the encoder's input and the decoder's."""

    def __init__(self, blueprint, parameters):
        self.blueprint, self.parameters = blueprint, parameters
        self._forward = jax.jit(self._whole_pass, compiler_options=QUICK_COMPILATION)

    @classmethod
    def load(cls, folder):
        checkpoint = pretrained.standardise(pretrained.read_checkpoint(folder))
        blueprint = Blueprint(checkpoint.architecture)
        return cls(blueprint, blueprint.from_tensors(checkpoint.tensors))

    def __call__(self, rows):
        """The outputs of each example in these rows, without padding."""
        source, target = (packed([[pair[side] for pair in row] for row in rows]) for side in (0, 1))
        encoder, decoder, logits = jax.device_get(self._forward(self.parameters, *source, *target))
        outputs = []
        for row, examples in enumerate(rows):
            for segment in range(1, len(examples) + 1):
                read, written = (layout.segments[row] == segment for _, layout in (source, target))
                outputs.append(
                    Outputs(
                        [states[row, read] for states in encoder],
                        [states[row, written] for states in decoder],
                        logits[row, written],
                    )
                )
        return outputs

    def _whole_pass(self, parameters, source, source_layout, target, target_layout):
        backbone = self.blueprint.bind(parameters).backbone
        encoder = backbone.encode(source, source_layout)
        decoder = backbone.decode(backbone.embed(target), target_layout, encoder[-1], source_layout)
        return encoder, decoder, backbone.logits(decoder[-1])


def packed(rows):
    """Ids and their layout, from rows of sequences."""
    width = max(sum(map(len, row)) for row in rows)
    ids, positions, segments = np.zeros((3, len(rows), width), np.int32)
    for index, row in enumerate(rows):
        start = 0
        for segment, sequence in enumerate(row, 1):
            place = index, slice(start, start + len(sequence))
            ids[place], positions[place], segments[place] = sequence, range(len(sequence)), segment
            start += len(sequence)
    return ids, Layout(positions, segments)


def random_examples(lengths, tokens):
    random = np.random.default_rng(0)
    return [tuple(random.choice(tokens, length) for length in pair) for pair in lengths]


def load_theirs(folder):
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()


@torch.no_grad()
def their_outputs(model, examples):
    """One example at a time, so that no padding can have a part in them."""
    outputs = []
    for example in examples:
        source, target = (torch.tensor(ids)[None] for ids in example)
        result = model(input_ids=source, decoder_input_ids=target, output_hidden_states=True)
        encoder, decoder = (
            [layer[0].numpy() for layer in states[1:]]
            for states in (result.encoder_hidden_states, result.decoder_hidden_states)
        )
        outputs.append(Outputs(encoder, decoder, result.logits[0].numpy()))
    return outputs


def their_greedy(model, source, end_id, steps):
    """The tokens before the end and their log-probabilities, free of the checkpoint's own rules."""
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=model.config.decoder_start_token_id,
        eos_token_id=end_id,
        pad_token_id=model.config.pad_token_id,
    )
    ids = torch.tensor(source)[None]
    result = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=steps,
        output_logits=True,
        return_dict_in_generate=True,
    )
    tokens = [token for token in result.sequences[0, 1:].tolist() if token != end_id]
    log_probs = torch.cat(result.logits).log_softmax(dim=-1).amax(dim=-1)
    return tokens, log_probs[: len(tokens)].numpy()


def to_generate_from(source):
    return Example(source, (Source(source, 0),))
