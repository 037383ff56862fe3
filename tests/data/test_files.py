import io
import os
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ice_jax.data.files import (
    read_records,
    read_rows,
    read_standard_input,
    read_texts,
    write_records,
)
from ice_jax.errors import UserError
from ice_jax.records import Document


@pytest.fixture
def path(tmp_path):
    return tmp_path / "news.jsonl"


def feed(monkeypatch, text):
    stream = io.BytesIO(text.encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream, encoding="ascii"))
    return stream


def test_records_may_have_a_byte_order_mark_crlf_and_blank_lines(path):
    path.write_bytes('\ufeff{"text": "a\u2028b"}\r\n\r\n \n{"text": "雨"}'.encode())
    assert list(read_records(path)) == [Document("a\u2028b"), Document("雨")]


def test_only_line_feeds_and_carriage_returns_end_a_text(path):
    path.write_bytes("\ufeff a\u2028b\x85c\rd \r\n\n{e}\n".encode())
    assert list(read_texts(path)) == [Document(" a\u2028b\x85c"), Document("d "), Document("{e}")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"text": ', "not valid JSON"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        (b'{"id": 4, "text": null}', "record '4': text must be a string"),
        pytest.param(b"[" * 100_000, "maximum recursion depth", id="deep"),
    ],
)
def test_a_fault_is_placed_and_raised_only_when_reached(path, line, message):
    path.write_bytes(b'{"text": "fine"}\n\n' + line)
    documents = read_records(path)
    assert next(documents) == Document("fine")
    with pytest.raises(UserError) as error:
        next(documents)
    assert str(error.value).startswith(f"{path}, line 3: {message}")


@pytest.mark.parametrize(
    ("given_text", "texts"),
    [
        ('\ufeff\n {"text": "雨"}\n{"text": "b"}\n', ["雨", "b"]),
        ('雨\n{"text": "b"}\n', ["雨", '{"text": "b"}']),
        ("\n", []),
    ],
)
def test_the_first_line_decides_what_standard_input_holds(monkeypatch, given_text, texts):
    feed(monkeypatch, given_text)
    assert list(read_standard_input()) == [Document(text) for text in texts]


def test_standard_input_is_not_read_ahead(monkeypatch):
    stream = feed(monkeypatch, "one\ntwo\n")
    documents = read_standard_input()
    next(documents)
    assert stream.tell() == len("one\n")


def test_standard_output_is_streamed_as_utf8_in_any_locale(monkeypatch):
    output = io.BytesIO()
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BufferedWriter(output), "ascii"))
    written_early = []

    def documents():
        yield Document("雨")
        written_early.append(output.getvalue())

    write_records(documents(), None)
    assert written_early == ['{"text": "雨"}\n'.encode()]


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.text(st.sampled_from('a"\\\n\r\u2028\ufeff\x00雨🌧\ud83c')), max_size=3))
def test_any_text_survives_a_file(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    documents = [Document(text) for text in texts]
    write_records(documents, path)
    assert list(read_records(path)) == documents


def test_a_failed_run_leaves_the_old_file_and_nothing_else(path):
    def documents():
        yield Document("new")
        raise KeyboardInterrupt

    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_records(documents(), path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_file_can_be_rewritten_from_itself_through_a_link_and_stays_private(path):
    path.write_text('{"text": "a", "id": 1}')
    path.chmod(0o600)
    link = path.with_name("link.jsonl")
    link.symlink_to(path)
    write_records(read_records(link), link)
    assert path.read_text() == '{"id": "1", "text": "a"}\n'
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_named_pipe_is_written_to_not_replaced(path):
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_records([Document("a")], path)
        assert reader.read() == b'{"text": "a"}\n'


def test_missing_folders_are_made(tmp_path):
    write_records([], tmp_path / "new" / "out.jsonl")
    assert (tmp_path / "new" / "out.jsonl").read_bytes() == b""


def test_an_impossible_output_is_a_user_error(path):
    path.touch()
    for output in (path.parent, path / "out.jsonl"):
        with pytest.raises(UserError, match="cannot write"):
            write_records([], output)


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"é, b; c"\n',
        '\ufeffID;Text\r\n;\r\n\r\n1;"é, b; c"\r\n',
        "id\tTEXT\r1\té, b; c",
        "id|text|\n1|é, b; c|\n",
        '"id", "text"\n1, "é, b; c"\n',
        'sep=;\nMy texts;\n\nid;text\n1;"é, b; c"\n',
        'id,text\n1,"é, b; c",,\nid,text\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(path, content):
    path.write_bytes(content.encode())
    assert [(r.get("id"), r.get("text")) for r in read_rows(path, "text")] == [("1", "é, b; c")]


def test_a_text_is_not_taken_for_the_header(path):
    path.write_text("id;text\n1;sound, text, video\n")
    assert [row.get("text") for row in read_rows(path, "text")] == ["sound, text, video"]


def test_a_table_of_one_column_keeps_its_separators_and_spaces(path):
    path.write_text('Text\n a, b; c\n"d,\ne"\ntext\n')
    assert [row.get("text") for row in read_rows(path, "text")] == [" a, b; c", "d,\ne", "text"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"kind;Body\ntext;a, b, c\nx;y\n",
            " has no 'text' column; its columns are: 'kind', 'Body'",
        ),
        (b"", " has no 'text' column; its columns are: none"),
        (b"text,Text\na,b\n", ", line 1: two columns are called 'text'"),
        (b'id,text\n1,"a\nb"\n\n2,c, d\n', ", line 5: 3 cells under a header of 2"),
        (b'id,text\n1,"a\n2,b\n', ", line 2: not valid CSV"),
        (b"id,text\n1,a\nTotal\n", ", line 3: the 'text' cell is empty"),
        (b"id,text\n1,caf\xe9\n", ", line 2: not UTF-8"),
        ("id,text\n".encode("utf-16"), ", line 1: not UTF-8"),
    ],
)
def test_a_faulty_table_is_refused_with_its_place(path, content, message):
    path.write_bytes(content)
    with pytest.raises(UserError) as error:
        list(read_rows(path, "text"))
    assert str(error.value).startswith(f"{path}{message}")
