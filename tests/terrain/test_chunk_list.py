import contextlib
import csv
import io
import itertools
import os
import random
import threading
import time

import pytest

from tgen.errors import InputError
from tgen.formats.chunk_list import read_chunk_list

CHUNKS = {(32803, 7), (-5, 40)}
ENCODINGS = [("", "cp1252")] + [
    (mark, f"utf-{form}")
    for mark in ("", "\ufeff")
    for form in ("8", "16-le", "16-be", "32-le", "32-be")
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "chunks.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return set(read_chunk_list(path))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "32803,7\n-5,40",
        "32803;7\r\n-5;40\r\n",
        "32803\t7\r-5\t40\r",
        "  32803    7\n-5 40 \n",
        "32803, 7\n-5 40\n32803;7\n",
        "x,y\n32803,7\n\n,\n-5,40\n32803,7\n",
        "Y;X\n7;32803\n40;-5\n",
        "Chunk X\tChunk Y\n32803\t7\n-5\t40\n",
        "chunk y chunk x\n7 32803\n40 -5\n",
        "id,chunk_y,note,chunkX\n1,7,,32803\n2,40,far; wet,-5\n",
        "#,y,x\n1,7,32803\n2,40,-5\n",
        "```csv\n32803,\uff17\n#1,1\n-5,40\n```\n",
        "tile_x,tile_y\n32803,7\n\u20135,40\n",
        "Sorted by y, then x\n32803,7\n-5,40\n",
        "cx,cz\n32803,7\n-5,40\n",
        "z,height,x\n7,99,32803\n40,99,-5\n",
        "tile_y,tile_x\n7,32803\n40,-5\n",
        "World Z;World X\n7;32803\n40;-5\n",
        "gridY gridX\n7 32803\n40 -5\n",
        "name,y (index),x (index)\nkeep,7,32803\nlake,40,-5\n",
        "block_x,block_y,xpos,ypos\n1,2,32803,7\n3,4,-5,40\n",
        'x,y,note\n32803,7,"disk 5""\nand more"\n-5,40,\n',
        "Plan v1.2 of 3 March 2024\ntiley,tilex\n7,32803\n40,-5\n",
        "East wing\n32803 7\n-5 40\n",
        "x 32803, y 7\n-5,40\n",
        "Exported 2024-03-01 10:30\n32803,7\n-5,40\n",
        ",x,y\n0,32803,7\n1,-5,40\n",
        '"name","x","y"\n"Keep, ""old""","32803","7"\n"two\nlines","-5","40"\n',
        "My 2 favourite chunks\n\n32803 7\n-5 40\n",
        "Chunks, spring,,\n,,,\n32803,7,,\n-5,40,,\n",
        "2024 plan, part 1\nExported,2024\nx,y\n32803,7\n-5,40\n",
        "Chunks by x and y\n32803,7\n-5,40\n",
        "sep=;\nx;y\n32803,0;7,00\n-5,0;40,0\n",
        "32803.0,7.0\n−5.00,+40\n",
        "# y x\n7.000000e+00 3.280300e+04\n4.000000e+01 -5.000000e+00\n",
        "# swap y and x later\n32803,7 # home\n// 1,1\n-5,40\n",
        '# the "keep," mostly\n32803,7,"disk 5""\n-5,40,  "lake\n',
        "32803,7,the keep\n-5,40,2nd lake\n",
        "keep 32803 7\nlake -5 40\n",
        "x y name\n32803 7 the old keep\n-5 40 lake\n",
        "(32803, 7),\n[-5, 40]\n",
        "| y | x |\n|---|---|\n| 7 | 32803 |\n| 40 | -5 |\n",
        "x,y\n32803,7\n\ufeffy,x\n40,-5\n\x1a",
        "x: 32803, z: 7\nZ=40 X=-5\n",
        "chunk x: 32803, chunk y: 7\n-5,40\n",
        '[{"x": 32803, "y": 7},\n{"y":40,"x":-5}]\n',
        'note,y,x\n"x: 1, y: 2",7,32803\nx: -5, z: 40\n',
        'x,y,note\n32803,7,"the ""keep""\nat last"\n-5,40,\n',
        '"a ""b""\n# c",32803,7\nlake,-5,40\n',
        'size,note,x,y\n5","""a""\n""b""",32803,7\n,,-5,40\n',
    ],
)
def test_lists_as_people_save_them(read, text):
    assert read(text) == CHUNKS


@pytest.mark.parametrize(("mark", "encoding"), ENCODINGS)
def test_any_encoding(read, mark, encoding):
    assert read(f"{mark}Höhlen\r\ny;x\r\n7;32803\r\n40;-5\r\n".encode(encoding)) == CHUNKS
    assert read(f"{mark}1 2".encode(encoding)) == {(1, 2)}
    with pytest.raises(InputError, match="line 3, '5', is not an x and a y"):
        read(f"{mark}# café\r\n1,2\r\n5\r\n".encode(encoding))


@pytest.mark.parametrize(("mark", "encoding"), ENCODINGS)
def test_what_csv_writes_is_read_back(read, mark, encoding):
    chance = random.Random(12)
    labels = ["Höhle", "café €", "洞窟一", "a, b", "a;b", '5" disk', "two\nlines", "it's", ""]
    labels += ['a "b"\nc', '"\n"', 'one\n"two",\nthree']
    for _ in range(40):
        chunks = {(chance.randrange(-9, 9), chance.randrange(65536)) for _ in range(3)}
        text = io.StringIO()
        writer = csv.DictWriter(
            text,
            chance.sample(["x", "y", "Größe"], 3),
            delimiter=chance.choice(",;\t|"),
            quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
        )
        writer.writeheader()
        writer.writerows({"x": x, "y": y, "Größe": chance.choice(labels)} for x, y in chunks)
        assert read((mark + text.getvalue()).encode(encoding, "replace")) == chunks


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("1,2\n3,4,5\n", 2, "more than two numbers"),
        ("1,2\n\n3\n", 3, "not an x and a y"),
        ("3280x,4\n1,2\n", 1, "not an x and a y"),
        ("3280x 4\n1 2\n", 1, "title or a chunk"),
        ("name,x,y\nkeep,1,2\nTotal,1,2\n", 3, "a sum"),
        ("#DIV/0!,2\n3,4\n", 1, "not an x and a y"),
        ("id,x,y\n#1,3,4\n", 2, "comment or a numbered row"),
        ("3,0 4,0 5\n", 1, "more than two numbers"),
        ("1,2\n3.5,4\n", 2, "whole number"),
        ("1;2\n32.000;4\n", 2, "thousands"),
        ('x,y\n"32,803",4\n', 2, "thousands"),
        ("x,y\n32,803,32,803\n", 2, "more cells"),
        ("x,y\n3.28E+04,1\n", 2, "rounded"),
        ("x,y\n1,2\n3,\n", 3, "lacks its x or its y"),
        ("x,y\n1,nan\n", 2, "whole number"),
        ("1,2\n4294967297,2\n", 2, "outside any world"),
        ("row,col\n1,2\n", 1, "Call them x and y"),
        ("north,east\n1,2\n", 1, "Call them x and y"),
        ("north east\n1 2\n", 1, "Call them x and y"),
        ("north,east\n\n1,2\n", 1, "Call them x and y"),
        ("Zeile;Spalte\n1;2\n", 1, "Call them x and y"),
        ("block_x,block_z\n1,2\n", 1, "Call them x and y"),
        ("Villages\nx,y,z\n1,64,2\n", 2, "both y and z"),
        ("x12 y30\n1,2\n", 1, "title or a chunk"),
        ("x1,y1\n1,2\n", 1, "not an x and a y"),
        ("Village at 12/30\n1,2\n", 1, "title or a chunk"),
        ("Village at 12/30\nx,y\n1,2\n", 1, "title or a chunk"),
        ("Keep x: 12, z: -30\nLake x: 1, z: 2\n", 1, "Remove that text"),
        ("x,y,x\n1,2,3\n", 1, "Call them x and y"),
        ("Region 3 4\n1 2\n", 1, "title or a chunk"),
        ('1,2,"keep\n3,4\n5,6\n', 1, "quotation"),
        ("keep,1,2\nlake,3,4\nx,y\n5,6\n", 1, "title or a chunk"),
        ("Plans\nnone yet\n", 1, "no chunks"),
        ("Village x: 12, z: -30\n1,2\n", 1, "title or a chunk"),
        ("1,2\nx: 12, y: 64, z: -30\n", 2, "Remove the height"),
        ("x: 12.5, z: -30\n", 1, "whole number"),
        ('x,y,note\n1,2,"a ""b""\n3,4,c"\n', 2, "quotation"),
        ("1,2\n" + "9" * 100_000, 2, "not a line of text"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_unclear_line_is_an_error_with_its_number(read, text, line, words):
    with pytest.raises(InputError, match=rf"chunks\.csv: line {line}\b.*{words}"):
        read(text)


@pytest.mark.parametrize(
    ("content", "words"), [(b"", "no chunks"), (b"x,y\n", "no chunks"), (b"PK\3\4", "as CSV")]
)
def test_a_file_without_chunks_says_so(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_a_first_line_with_two_numbers_is_read_or_refused_and_never_dropped(read):
    before, between = (
        ["", "x", "x ", "x=", "Keep at ", "(", "N"],
        [*"/ ,;:x-", ", y ", " by ", "E "],
    )
    taken = set()
    for start, middle, rest in itertools.product(before, between, ["1,2", "1 2", "a;1;2"]):
        with contextlib.suppress(InputError):
            assert read(f"{start}12{middle}30\n{rest}\n") == {(12, 30), (1, 2)}
            taken.add((start, middle))
    assert taken >= {("", " "), ("", ","), ("", ";"), ("(", ",")}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        read_chunk_list(tmp_path / "absent.csv")


def test_fuzzed_lists_give_chunks_or_our_error(read):
    chance, deadline = random.Random(2), time.monotonic() + 2
    pieces = [
        *",;\t |\"'\n\n\n\r#().-+e\0\xa0²٣",
        "x",
        "y",
        "z:",
        "12",
        "3.0",
        "1e99",
        "1,2\n",
        "é",
    ]
    outcomes = set()
    for turn in range(10_000):
        text = "".join(chance.choices(pieces, k=chance.randrange(14)))
        data = text.encode(chance.choice(["utf-8", "utf-8", "utf-16"]))
        try:
            chunks = read(data[: chance.choice([None, None, -1])])
            assert all(type(x) is type(y) is int for x, y in chunks)
            outcomes.add("read")
        except InputError as error:
            assert "chunks.csv" in str(error)
            outcomes.add("refused")
        if turn > 1000 and time.monotonic() > deadline:
            break
    assert outcomes == {"read", "refused"}


def test_a_quotation_is_not_followed_over_endless_lines(tmp_path):
    (tmp_path / "list.csv").write_text('"' + "\n" * 60_000 + '",1,1\n')
    with pytest.raises(InputError, match="line 1 opens a quotation"):
        read_chunk_list(tmp_path / "list.csv")


def test_a_list_is_measured_as_it_is_read_where_its_size_is_unknown(tmp_path, monkeypatch):
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs named pipes")
    monkeypatch.setattr("tgen.limits.LIST_BYTES", 100)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=("1,2\n" * 26,), daemon=True).start()
    with pytest.raises(InputError, match="longer than the limit"):
        read_chunk_list(pipe)
