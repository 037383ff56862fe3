import io
import subprocess
import sys

import pytest

from ice_jax.data.inputs import read_documents
from ice_jax.errors import UserError
from ice_jax.records import Document


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.jsonl", "x"), ("A.JSONL", "x"), ("12:30.jsonl", "x"), ("a.txt", '{"text": "x"}')],
)
def test_the_suffix_chooses_the_reader(tmp_path, name, text):
    (tmp_path / name).write_text('{"text": "x"}\n')
    assert list(read_documents(name)) == [Document(text)]


@pytest.mark.parametrize("name", ["a.csv", "a.TSV"])
def test_a_table_is_an_input(tmp_path, name):
    (tmp_path / name).write_text("id\ttext\n7\tx\n")
    assert list(read_documents(name)) == [Document("x", id="7")]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"x\n")))
    assert list(read_documents("-")) == [Document("x")]


@pytest.mark.parametrize("source", ["sample:train", "sample:dev"])
def test_the_bundled_sample_is_labelled(source):
    documents = list(read_documents(source))
    assert any(document.relations for document in documents)
    assert all(document.relations is not None for document in documents)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.jsonl", "cannot read absent.jsonl: No such file"),
        (".", "is a folder"),
        ("paper.pdf", r"paper.pdf is an unknown kind of file.*\.jsonl"),
        ("cnc-v3:dev", "the corpora are ece-ccks, cnc-v1, cnc-v2, sample"),
        ("sample:test", "use one of sample:train, sample:dev"),
        ("ece-ccks", "use one of ece-ccks:train"),
    ],
)
def test_a_wrong_source_fails_before_anything_is_read(tmp_path, source, message):
    (tmp_path / "paper.pdf").touch()
    with pytest.raises(UserError, match=message):
        read_documents(source)


def test_reading_and_scoring_load_no_heavy_library():
    program = "import sys, ice_jax.data.inputs, ice_jax.metrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"jax", "numpy", "transformers", "requests"}.isdisjoint(loaded)
