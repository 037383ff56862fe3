"""The student's loss, gradients and updates against the PyTorch reference."""

import copy
import re
from typing import NamedTuple

import jax
import numpy as np
import pytest
import torch

from ice_jax import Document, sharding
from ice_jax.config import Config
from ice_jax.data.batching import collate
from ice_jax.data.packing import enclosing_shape
from ice_jax.model import Model
from ice_jax.tasks.schema import Schema
from ice_jax.training.objective import Objective
from ice_jax.training.step import Updater
from tests.parity import ice_reference as reference
from tests.parity.comparing import QUICK_COMPILATION, assert_close


def document(text, *pairs):
    relations = [
        {
            side: {"type": kind, "arguments": arguments}
            for side, (kind, arguments) in zip(("cause", "effect"), pair, strict=True)
        }
        for pair in pairs
    ]
    return Document.from_dict({"text": text, "relations": relations})


DOCUMENTS = [
    document(
        "Floods in Peru cut copper output, and copper prices rose.",
        (("Flood", {"region": ["Peru"]}), ("Shortage", {"product": ["copper"]})),
        (("Shortage", {"product": ["copper"]}), ("Rise", {"product": ["copper"]})),
    ),
    document("Demand for zinc was steady."),
    document(
        "Floods in India and China drove up rice prices.",
        (("Flood", {"region": ["India", "China"]}), ("Rise", {"product": ["rice"]})),
    ),
    document(
        "Power costs more in Europe as natural gas runs short.",
        (("Shortage", {"product": ["natural gas"]}), ("Rise", {"region": ["Europe"]})),
    ),
]
MODELS = ("student", "arguments", "effect")
# Each step's rows of documents, and its learning rate. A batch is padded to three rows.
STEPS = [([[0], [2, 1, 3]], 1e-3), ([[3, 2]], 2e-3), ([[1, 0], [3], [2]], 5e-4)]
# All different, and large enough that a fault in any one term or in the decay would show.
ALPHA, BETA, LAMBDA, ETA = 0.3, 0.5, 7.0, 5.0
WEIGHT_DECAY = 0.5
# Clipped this far, the gradients' rounding errors are well below Adam's epsilon. Otherwise they
# decide the step of the odd weight whose gradient happens to be near 0.
MAX_NORM = 1e-3
SETTINGS = {
    "model.dtype": "float32",
    "train.dropout": 0.0,
    "train.attention_dropout": 0.0,
    "train.weight_decay": WEIGHT_DECAY,
    "train.max_gradient_norm": MAX_NORM,
    "distill.hidden": ALPHA,
    "distill.kl": BETA,
    "distill.encoder_ot": LAMBDA,
    "distill.decoder_ot": ETA,
}
# A softmax ignores what is added to all of its scores. Their gradient is rounding noise, which
# Adam scales up to whole steps.
KEY_BIAS = "k_proj.bias"


class Case:
    """A student and two teachers, each as a reference network and as our parameters."""

    def __init__(self, backbone, head, folder):
        self.config = Config().updated(
            {**SETTINGS, "model.name": str(backbone), "model.head": head}
        )
        model = Model.from_pretrained(self.config, Schema.from_documents(DOCUMENTS))
        self.blueprint, template = model.blueprint, model.task.template
        markers = list(template.markers.values())
        self.objective = Objective(self.blueprint, markers, self.config.train, self.config.distill)

        self.examples = model.task.examples(DOCUMENTS, MODELS)[0]
        self.items = [[as_item(e, source) for source in e.sources] for e in self.examples]
        steps = [[[self.examples[at] for at in row] for row in rows] for rows, _ in STEPS]
        shape = enclosing_shape([row for rows in steps for row in rows], 3)
        self.batches = [collate(rows, shape) for rows in steps]

        model.save(folder, model.parameters, {})
        self.student = reference.Network(folder, markers, template.label_ids)
        # Half trained, so that the models write some slots well and others not.
        self.slots = len(template.slots) * sum(len(document.relations) for document in DOCUMENTS)
        for _ in pretraining(self.student, [items[0] for items in self.items], 30, 1e-2):
            if self.slots_written() > self.slots / 2:
                break
        self.teachers = [copy.deepcopy(self.student) for _ in MODELS[1:]]
        for number, teacher in enumerate(self.teachers, 1):
            list(pretraining(teacher, [items[number] for items in self.items], 3, number * 1e-3))

        saved = self.blueprint.to_tensors(model.parameters)
        self.parameters, *self.frozen = (
            self.blueprint.from_tensors(saved | as_arrays(network.by_name()))
            for network in (self.student, *self.teachers)
        )

    @torch.no_grad()
    def slots_written(self):
        return sum(len(self.student(items[0]).decoder_groups) for items in self.items)

    def reference_terms(self, student, rows):
        items = [self.items[at] for row in rows for at in row]
        return reference.objective(student, self.teachers, items, ALPHA, BETA, LAMBDA, ETA)


def as_item(example, source):
    text = range(source.text_start, source.text_start + len(example.text))
    return reference.Item(list(source.ids), text, list(example.target))


def as_arrays(tensors):
    return {name: tensor.detach().numpy().copy() for name, tensor in tensors.items()}


def pretraining(network, items, steps, rate):
    """Steps on the generation loss alone, with a pause after each."""
    optimizer = reference.adamw(network, 0.0)
    for _ in range(steps):
        reference.descend(network, optimizer, sum(network(item).loss for item in items), rate, 1.0)
        yield


@pytest.fixture(
    scope="module",
    params=[("tiny_bart", "vocabulary"), ("tiny_bart", "copy"), ("tiny_t5", "copy")],
    ids="-".join,
)
def case(request, tmp_path_factory):
    backbone, head = request.param
    # On arrays this small, PyTorch's threads only wait for each other.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield Case(request.getfixturevalue(backbone), head, tmp_path_factory.mktemp("ice") / "model")
    torch.set_num_threads(threads)


class Differentiated(NamedTuple):
    terms: dict
    student: dict
    teachers: list


@pytest.fixture(scope="module")
def differentiated(case):
    gradient_of = jax.value_and_grad(case.objective, argnums=(0, 1), has_aux=True)
    run = jax.jit(gradient_of, compiler_options=QUICK_COMPILATION)
    result = run(case.parameters, case.frozen, case.batches[0], jax.random.key(0))
    (loss, terms), gradients = jax.device_get(result)
    return Differentiated({"loss": loss, **terms}, *gradients)


class Updated(NamedTuple):
    program: str
    states: list
    terms: list
    teachers: list


@pytest.fixture(scope="module")
def updated(case):
    mesh = sharding.make_mesh(1)
    updater = Updater(case.objective, case.config.train, case.blueprint.shapes, mesh)
    # Of copies, because on a CPU a placed array may share its memory with the original.
    teachers = sharding.place(copy.deepcopy(case.frozen), mesh)
    states, terms = [updater.initial_state(case.parameters)], []
    lowered = updater.update.lower(states[0], teachers, case.batches[0], 0, 0, 0.0)
    update = lowered.compile(QUICK_COMPILATION)
    for step, (batch, (_, rate)) in enumerate(zip(case.batches, STEPS, strict=True), 1):
        state, step_terms = update(states[-1], teachers, batch, 0, step, rate)
        states.append(state)
        terms.append(step_terms)
    return Updated(lowered.as_text(), states, terms, teachers)


@torch.no_grad()
def test_the_comparison_has_its_hard_cases(case):
    pairs, nothing, conjunction, plain = case.examples
    # The one label that no other target has is <and>.
    assert len({*conjunction.target} - {*conjunction.text, *pairs.target, *plain.target}) == 1
    assert len(nothing.target) == 1
    assert any(pairs.text.count(token) > 1 for token in pairs.target)
    slots = len(pairs.sources[0].groups)
    assert [len(source.groups) for source in pairs.sources] == [slots, 2 * slots, 2 * slots]

    assert case.slots / 2 < case.slots_written() < case.slots

    weights = []
    for _, *items in case.items:
        losses = [teacher(item).loss for teacher, item in zip(case.teachers, items, strict=True)]
        weights.append(reference.adaptive_weights(losses).min().item())
    assert any(0.05 < weight < 0.45 for weight in weights), weights


def test_each_term_agrees(case, differentiated):
    with torch.no_grad():
        expected = case.reference_terms(case.student, STEPS[0][0])
    assert differentiated.terms.keys() == expected.keys()
    for name, term in expected.items():
        assert term > 0.01, name
        assert differentiated.terms[name] == pytest.approx(term.item(), rel=1e-4), name


def test_the_students_gradients_agree(case, differentiated):
    student = copy.deepcopy(case.student)
    student.zero_grad()
    case.reference_terms(student, STEPS[0][0])["loss"].backward()
    expected = {name: x.grad.numpy() for name, x in student.by_name().items()}
    for name, gradient in case.blueprint.to_tensors(differentiated.student).items():
        if name == "final_logits_bias":  # A buffer in transformers.
            assert not gradient.any()
        elif name.endswith(KEY_BIAS):
            np.testing.assert_allclose(gradient, expected.pop(name), rtol=0, atol=1e-5)
        else:
            assert_close(gradient, expected.pop(name), name)
    assert not expected


def test_the_weights_agree_after_three_adamw_steps(case, updated):
    student = copy.deepcopy(case.student)
    optimizer = reference.adamw(student, WEIGHT_DECAY)
    for (rows, rate), ours in zip(STEPS, updated.terms, strict=True):
        terms = case.reference_terms(student, rows)
        for name, term in terms.items():
            assert float(ours[name]) == pytest.approx(term.item(), rel=1e-4), name
        assert reference.descend(student, optimizer, terms["loss"], rate, MAX_NORM) > MAX_NORM
    expected = case.blueprint.to_tensors(case.parameters) | as_arrays(student.by_name())
    for name, weight in case.blueprint.to_tensors(updated.states[-1].parameters).items():
        if not name.endswith(KEY_BIAS):
            assert_close(weight, expected[name], name)


def test_the_teachers_get_no_gradient(differentiated):
    assert len(differentiated.teachers) == 2
    assert not any(gradient.any() for gradient in jax.tree.leaves(differentiated.teachers))


def test_the_teachers_do_not_change(case, updated):
    np.testing.assert_equal(jax.device_get(updated.teachers), case.frozen)


def test_the_old_state_is_donated(updated):
    assert all(array.is_deleted() for array in jax.tree.leaves(updated.states[:-1]))


def test_the_step_never_calls_the_host(updated):
    host_call = re.compile(r"callback|stablehlo\.(infeed|outfeed|send|recv)")
    assert host_call.search(jax.jit(lambda x: jax.debug.print("{}", x)).lower(0).as_text())
    assert not host_call.search(updated.program)
