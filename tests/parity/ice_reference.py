"""ICE's objective and its training in plain PyTorch, one example at a time.

It follows the paper's equations, numbered as there, and shares no code with the package: it is
given token ids and a folder of weights.
"""

import itertools
import math
from typing import NamedTuple

import safetensors.torch
import torch
import transformers
from torch import nn
from torch.nn import functional

TERMS = ("gen", "mse", "kl", "eot", "dot")


class Item(NamedTuple):
    """A training example as one model sees it."""

    source: list[int]
    text_positions: range  # Where the text stands in the source.
    target: list[int]


class Pass(NamedTuple):
    loss: torch.Tensor
    log_probs: torch.Tensor
    layers: tuple[torch.Tensor, ...]
    encoder_groups: list[torch.Tensor]
    decoder_groups: list[torch.Tensor]


class Copying(nn.Module):
    """One softmax over labels and text positions; a token has the sum of its positions' shares."""

    def __init__(self, labels, width):
        super().__init__()
        self.label_tokens = list(labels)
        self.labels = nn.Linear(width, len(labels))
        self.here = nn.Linear(width, width)
        self.before = nn.Linear(width, width)

    def forward(self, states, text_states, text):
        width = states.shape[1]
        states, keys = (functional.rms_norm(x, [width], eps=1e-6) for x in (states, text_states))
        here, before = self.here(states), self.before(states)
        scores = list(self.labels(states).T)
        for position in range(len(text)):
            score = here @ keys[position]
            if position > 0:
                score = score + before @ keys[position - 1]
            scores.append(score / math.sqrt(width))
        shares = torch.stack(scores).softmax(dim=0)
        probabilities = {}
        for token, share in zip([*self.label_tokens, *text], shares, strict=True):
            probabilities[token] = probabilities.get(token, 0) + share
        return list(probabilities), torch.stack(list(probabilities.values()), dim=1).log()


class Network(nn.Module):
    """A transformers model, which copies if its folder has the weights of a copying head."""

    def __init__(self, folder, markers, labels):
        super().__init__()
        self.markers = markers
        self.backbone = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        self.head = None
        if (folder / "head.safetensors").exists():
            self.head = Copying(labels, self.backbone.config.d_model)
            weights = safetensors.torch.load_file(folder / "head.safetensors")
            self.head.load_state_dict({k.removeprefix("head."): x for k, x in weights.items()})
        self.eval()

    def forward(self, item):
        start = self.backbone.config.decoder_start_token_id
        result = self.backbone(
            input_ids=torch.tensor([item.source]),
            decoder_input_ids=torch.tensor([[start, *item.target[:-1]]]),
            output_hidden_states=True,
            use_cache=False,
        )
        memory = result.encoder_last_hidden_state[0]
        layers = tuple(states[0] for states in result.decoder_hidden_states[1:])
        if self.head is None:
            log_probs = result.logits[0].log_softmax(dim=-1)
            tokens = range(log_probs.shape[1])
        else:
            text = [item.source[position] for position in item.text_positions]
            tokens, log_probs = self.head(layers[-1], memory[list(item.text_positions)], text)
        wanted = torch.tensor([tokens.index(token) for token in item.target])
        guesses = [tokens[column] for column in log_probs.argmax(dim=-1).tolist()]
        return Pass(
            loss=functional.nll_loss(log_probs, wanted, reduction="sum"),  # Equation 2.
            log_probs=log_probs,
            layers=layers,
            encoder_groups=group_means(memory, item.source, self.markers),
            decoder_groups=group_means(layers[-1], guesses, self.markers),
        )

    def by_name(self):
        """The trained weights, named as in the folder's files."""
        return {name.removeprefix("backbone."): x for name, x in self.named_parameters()}


def group_means(states, tokens, markers):
    """The mean state from each opening marker to the next marker, if that is its closing one."""
    found = [at for at, token in enumerate(tokens) if any(token in pair for pair in markers)]
    return [
        states[first : last + 1].mean(dim=0)
        for first, last in itertools.pairwise(found)
        if (tokens[first], tokens[last]) in markers
    ]


def ipot(xs, ys, beta=0.5, iterations=50):
    """Algorithm 1, with K = 1 and the cosine distance. No gradient flows through the plan."""
    n, m = len(xs), len(ys)
    if n == 0 or m == 0:
        return torch.zeros(())
    cost = 1 - functional.cosine_similarity(torch.stack(xs)[:, None], torch.stack(ys)[None], dim=-1)
    with torch.no_grad():
        sigma, plan, kernel = torch.ones(m) / m, torch.ones(n, m), torch.exp(-cost / beta)
        for _ in range(iterations):
            q = kernel * plan
            delta = 1 / (n * q @ sigma)
            sigma = 1 / (m * q.T @ delta)
            plan = torch.diag(delta) @ q @ torch.diag(sigma)
    return torch.trace(plan.T @ cost)


def terms_with_one_teacher(student, teacher):
    mse = kl = 0
    for position in range(len(student.log_probs)):
        for ours, theirs in zip(student.layers, teacher.layers, strict=True):
            mse = mse + functional.mse_loss(ours[position], theirs[position])  # Equation 3.
        # Equation 4, as KL(teacher || student).
        kl = kl + functional.kl_div(
            student.log_probs[position],
            teacher.log_probs[position],
            reduction="sum",
            log_target=True,
        )
    return {
        "gen": student.loss,
        "mse": mse,
        "kl": kl,
        "eot": ipot(student.encoder_groups, teacher.encoder_groups),  # Equation 7.
        "dot": ipot(student.decoder_groups, teacher.decoder_groups),  # Equation 8.
    }


def adaptive_weights(losses):
    """Equation 10, for two teachers."""
    return 1 - torch.stack(losses).softmax(dim=0)


def objective(student, teachers, examples, alpha, beta, lambda_, eta):
    """The mean loss and terms. An example is an item for the student, then one a teacher."""
    means = dict.fromkeys(["loss", *TERMS], 0)
    for item, *privileged in examples:
        ours = student(item)
        with torch.no_grad():
            passes = [teacher(item) for teacher, item in zip(teachers, privileged, strict=True)]
        weights = adaptive_weights([theirs.loss for theirs in passes])
        for weight, theirs in zip(weights, passes, strict=True):
            terms = terms_with_one_teacher(ours, theirs)
            distillation = terms["gen"] + alpha * terms["mse"] + beta * terms["kl"]  # Equation 5.
            terms["loss"] = (
                distillation + lambda_ * terms["eot"] + eta * terms["dot"]
            )  # Equation 9.
            for name, term in terms.items():
                means[name] = means[name] + weight * term / len(examples)  # Equation 11.
    return means


def adamw(network, weight_decay):
    """Decays the matrices of linear layers, but not an output layer that is the embedding too."""
    linear = {module.weight for module in network.modules() if isinstance(module, nn.Linear)}
    linear.discard(network.backbone.get_input_embeddings().weight)
    groups = [
        {"params": [x for x in network.parameters() if x in linear], "weight_decay": weight_decay},
        {"params": [x for x in network.parameters() if x not in linear], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, eps=1e-8)


def descend(network, optimizer, loss, rate, max_norm):
    """One step. Returns the gradient's norm before clipping."""
    optimizer.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(network.parameters(), max_norm)
    for group in optimizer.param_groups:
        group["lr"] = rate
    optimizer.step()
    return norm.item()
