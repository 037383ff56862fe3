"""Checkpoints of other kinds on their way in, and ours on their way out to transformers."""

import copy

import numpy as np
import pytest
import torch
import transformers

from ice_jax import Document
from ice_jax.config import Config
from ice_jax.decoding.generator import Generator
from ice_jax.model import Model
from ice_jax.tasks.schema import Schema
from tests import tiny
from tests.parity import comparing
from tests.parity.comparing import Ours, assert_close

SCHEMA = Schema(("Drought", "Price Increase"), ("region", "product"))


def build(folder, **model_settings):
    settings = {"name": str(folder), "head": "vocabulary", "dtype": "float32", **model_settings}
    config = Config().updated({f"model.{name}": value for name, value in settings.items()})
    return Model.from_pretrained(config, SCHEMA)


def bert_stack(folder, depth, decoder):
    """BERT with its layers repeated to this depth, and with BART's epsilon in its norms."""
    bert = transformers.BertModel.from_pretrained(
        folder,
        add_pooling_layer=False,
        layer_norm_eps=1e-5,
        is_decoder=decoder,
        add_cross_attention=decoder,
        use_cache=False,
    )
    layers = [copy.deepcopy(bert.encoder.layer[at % tiny.LAYERS]) for at in range(depth)]
    for layer in layers if decoder else []:
        layer.crossattention.load_state_dict(layer.attention.state_dict())
    bert.encoder.layer = torch.nn.ModuleList(layers)
    return bert.eval().requires_grad_(False)


@pytest.mark.parametrize(("asked", "depths"), [((1, 3), (1, 3)), ((3, 0), (3, 1))])
def test_a_bart_made_from_bert_has_its_states(tiny_bert, asked, depths):
    model = build(tiny_bert, encoder_layers=asked[0], decoder_layers=asked[1])
    encoder, decoder = (bert_stack(tiny_bert, depths[side], bool(side)) for side in (0, 1))
    examples = comparing.random_examples([(20, 5), (7, 11)], tiny.VOCABULARY)
    outputs = Ours(model.blueprint, model.parameters)([[example] for example in examples])
    for ours, example in zip(outputs, examples, strict=True):
        source, target = (torch.tensor(ids)[None] for ids in example)
        read = encoder(source, output_hidden_states=True).hidden_states
        written = decoder(target, encoder_hidden_states=read[-1], output_hidden_states=True)
        assert_close(np.stack(ours.encoder), torch.cat(read[1:]).numpy())
        assert_close(np.stack(ours.decoder), torch.cat(written.hidden_states[1:]).numpy())


@pytest.mark.parametrize("name", ["tiny_bart", "tiny_t5", "tiny_flan", "tiny_bert"])
def test_a_saved_model_opens_in_transformers(name, request, tmp_path):
    model = build(request.getfixturevalue(name), decoder_layers=1)
    random = np.random.default_rng(0)
    trained = {
        name: x + random.normal(0, 0.02, x.shape).astype(np.float32)
        for name, x in model.parameters.items()
    }
    model.save(tmp_path / "model", trained, {})
    theirs, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        tmp_path / "model", output_loading_info=True
    )
    assert not any(report.values()), report
    old_and_new = np.arange(tiny.VOCABULARY - 20, tiny.VOCABULARY + 20)
    examples = comparing.random_examples([(20, 12)], old_and_new)
    comparing.assert_same_outputs(
        Ours(model.blueprint, trained)([examples]), comparing.their_outputs(theirs, examples)
    )


def test_the_layout_of_chinese_bart_loads_and_generates(tmp_path):
    text = "干旱导致巴西咖啡价格上涨，咖啡供给减少"
    unused = [f"[unused{number}]" for number in range(1, 100)]
    tokens = ["[PAD]", *unused, "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys(text)]
    config = tiny.bart_config(
        len(tokens),
        tokenizer_class="BertTokenizer",
        pad_token_id=0,
        bos_token_id=101,
        eos_token_id=102,
        forced_eos_token_id=102,
        decoder_start_token_id=102,
    )
    folder = tiny.save(tmp_path / "chinese", transformers.BartForConditionalGeneration(config))
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    assert not (folder / "tokenizer.json").exists()

    model = build(folder)
    (example,) = model.task.examples([Document(text)], ["student"])[0]
    source = example.sources[0].ids
    assert source[: len(text) + 2] == [101, *map(tokens.index, text), 102]

    # Decoding starts from the end token, which must not be taken for the end.
    generator = Generator(model.blueprint, None, model.task.tokenizer.end_id, 32)
    (generated,) = generator(model.parameters, [example])
    model.save(tmp_path / "saved", model.parameters, {})
    expected, _ = comparing.their_greedy(comparing.load_theirs(tmp_path / "saved"), source, 102, 32)
    assert len(set(expected)) > 3
    assert generated.ids.tolist() == expected
    reloaded = Model.load(tmp_path / "saved")
    assert reloaded.task.examples([Document(text)], ["student"])[0] == [example]
