"""Tiny checkpoints with seeded random weights, saved by transformers, with real kinds of tokenizer.

PyTorch and transformers are imported on demand, so that tests without a model do not wait for them.
"""

import collections
import math
import string

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from tokenizers.trainers import BpeTrainer

from ice_jax.data.inputs import read_documents

WIDTH, HEADS, INNER_WIDTH, LAYERS, POSITIONS = 32, 2, 48, 2, 512
VOCABULARY = 1001
_CHARACTERS = string.ascii_letters + string.digits + string.punctuation


def save_bart(folder):
    import transformers

    tokenizer = byte_level_tokenizer()
    config = bart_config(tokenizer.get_vocab_size())
    return save(folder, transformers.BartForConditionalGeneration(config), tokenizer)


def bart_config(vocab_size, **changes):
    import transformers

    return transformers.BartConfig(
        vocab_size=vocab_size,
        d_model=WIDTH,
        encoder_layers=LAYERS,
        decoder_layers=LAYERS,
        encoder_attention_heads=HEADS,
        decoder_attention_heads=HEADS,
        encoder_ffn_dim=INNER_WIDTH,
        decoder_ffn_dim=INNER_WIDTH,
        max_position_embeddings=POSITIONS,
        **changes,
    )


def save_t5(folder, flan=False):
    """T5 1.0 (ReLU, tied output layer), or Flan (gated GELU, an output layer of its own)."""
    import torch
    import transformers

    tokenizer = unigram_tokenizer()
    config = transformers.T5Config(
        vocab_size=tokenizer.get_vocab_size(),
        d_model=WIDTH,
        d_kv=12,  # As in flan-t5-small, the heads together are not as wide as the model.
        num_heads=HEADS,
        d_ff=INNER_WIDTH,
        num_layers=LAYERS,
        feed_forward_proj="gated-gelu" if flan else "relu",
        tie_word_embeddings=not flan,
        decoder_start_token_id=0,
    )
    model = transformers.T5ForConditionalGeneration(config)
    if flan:
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
    return save(folder, model, tokenizer)


def save_bert(folder):
    import transformers

    tokenizer = word_piece_tokenizer()
    config = transformers.BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        intermediate_size=INNER_WIDTH,
        max_position_embeddings=POSITIONS,
    )
    return save(folder, transformers.BertForMaskedLM(config), tokenizer)


def save(folder, model, tokenizer=None):
    _randomise(model)
    model.save_pretrained(folder)
    if tokenizer is not None:
        tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def _randomise(model):
    """Leave no bias at 0 and no norm at 1, where a fault in its use would not show."""
    import torch

    generator = torch.Generator().manual_seed(0)
    for name, tensor in sorted(model.state_dict().items()):
        mean, deviation = 0.0, 0.1
        if tensor.ndim == 1 and name.endswith("weight"):
            mean = 1.0
        elif "relative_attention_bias" in name:
            deviation = 1.0
        elif name.endswith(".q.weight"):  # T5 does not scale its attention scores.
            deviation = tensor.numel() ** -0.5
        # With flat attention and faint positions, a BART would repeat one token for ever.
        elif name.endswith("decoder.embed_positions.weight"):
            deviation = 0.6
        elif name.endswith("q_proj.weight"):
            deviation = 3 * WIDTH**-0.5
        elif name.endswith("out_proj.weight"):
            deviation = WIDTH**-0.5 / 2
        elif tensor.ndim == 2 and name.endswith("weight"):
            deviation = tensor.shape[1] ** -0.5
        tensor.normal_(mean, deviation, generator=generator)


def byte_level_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(_texts(), trainer)
    tokenizer.post_processor = processors.RobertaProcessing(
        ("</s>", 2), ("<s>", 0), add_prefix_space=False
    )
    return tokenizer


def unigram_tokenizer():
    """Counted here, like WordPiece's: the library's trainers for the two vary from run to run."""
    special = ["<pad>", "</s>", "<unk>"]
    counts = _word_counts()
    letters = ["▁", *_CHARACTERS]
    words = counts.most_common(VOCABULARY - len(special) - len(letters))
    pieces = [
        *((token, 0.0) for token in special),
        *((letter, -math.log(counts.total())) for letter in letters),
        *((f"▁{word}", math.log(count / counts.total())) for word, count in words),
    ]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=2))
    tokenizer.add_special_tokens(special)
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A </s>", special_tokens=[("</s>", 1)]
    )
    return tokenizer


def word_piece_tokenizer():
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    letters = [*_CHARACTERS, *(f"##{letter}" for letter in _CHARACTERS)]
    words = [word for word, _ in _word_counts().most_common()]
    tokens = list(dict.fromkeys([*special, *letters, *words]))[:VOCABULARY]
    tokenizer = Tokenizer(models.WordPiece({token: at for at, token in enumerate(tokens)}))
    tokenizer.add_special_tokens(special)
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def _word_counts():
    split = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    return collections.Counter(word for text in _texts() for word, _ in split(text))


def _texts():
    return [document.text for document in read_documents("sample:train")]
