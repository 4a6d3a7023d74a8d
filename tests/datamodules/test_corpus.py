import csv
import gzip
import io
import json
import unicodedata
from pathlib import Path

import pytest

from stepcredit.datamodules import InputError
from stepcredit.datamodules.generation import Corpus
from support import real_data

PAIRS = [("Grüße, Welt", '"Hello", world'), ("NA", "null"), ("5 Zoll; 猫", '5" & a cat')]
EXAMPLES = [(source, [target]) for source, target in PAIRS]


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


SAVED_AS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "trailing blank lines": lambda text: (text + "\n \n").encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_lines_however_they_were_saved(saved_as):
    source, target = ("\n".join(side) + "\n" for side in zip(*PAIRS, strict=True))
    corpus = Corpus(write("ä b.de", SAVED_AS[saved_as](source)), write("a.en", target))
    assert list(corpus) == EXAMPLES


@pytest.mark.parametrize("character", "\u2028\u0085\f\r\t")
def test_only_real_line_ends_split(character):
    corpus = Corpus(write("s", f"a{character}b\n\nc\n"), write("t", "x\n\ny\n"))
    assert list(corpus) == [("a b", ["x"]), ("", []), ("c", ["y"])]


def test_several_references_may_have_gaps():
    corpus = Corpus(write("s", "a\nb\n"), [write("t1", "x\ny\n"), write("t2", "z\n\n")])
    assert list(corpus) == [("a", ["x", "z"]), ("b", ["y"])]


def test_unequal_files_are_refused_with_both_counts():
    with pytest.raises(InputError, match="s has 1,200, t has 2"):
        list(Corpus(write("s", "a\n" * 1200), write("t", "x\ny\n")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nGrüße\n".encode("cp1252"), "s, line 2: this is not UTF-8"),
        ("a\nb\n".encode("utf-16-le"), "s, line 1: this is not UTF-8"),
        (gzip.compress(b"a\nb\n", mtime=0)[:-9], "s is damaged or cut short"),
    ],
)
def test_unreadable_text_is_named(content, message):
    with pytest.raises(InputError, match=message):
        list(Corpus(write("s", content), write("t", "x\ny\n")))


def test_a_relative_path_is_also_sought_in_the_data_folder(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    write("data/s", "a\n")
    monkeypatch.setenv("STEPCREDIT_DATA", str(tmp_path / "data"))
    assert list(Corpus("s", "s")) == [("a", ["a"])]
    with pytest.raises(InputError, match="t is neither in the current folder nor under"):
        list(Corpus("s", "t"))


ROWS = [("de", "en"), *PAIRS]
TABLES = {
    "comma.csv": delimited(ROWS),
    "semicolon.csv": delimited(ROWS, delimiter=";"),
    "titled.csv": "My corpus\n\n" + delimited([(" DE ", "En"), *PAIRS, ("", "")]),
    "reordered.csv": delimited([(i, en, de) for i, (de, en) in enumerate(ROWS)]),
    "newline.csv": delimited(ROWS).replace("Grüße, ", "Grüße,\n"),
    "corpus.tsv": "".join("\t".join(row) + "\n" for row in ROWS),
    "spreadsheet.tsv": delimited(ROWS, delimiter="\t"),
    "quoted.tsv": delimited(ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "flat.jsonl": "\n\n".join(json.dumps({"de": de, "EN": en}) for de, en in PAIRS),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(name):
    assert list(Corpus("de", "en", table=write(name, TABLES[name]))) == EXAMPLES


def test_a_table_is_not_read_as_lines():
    with pytest.raises(InputError, match="give it as `table`"):
        list(Corpus(write("s.jsonl", '{"de": "a"}'), write("t", "x")))


def test_a_quotation_over_two_tsv_rows_swallows_neither():
    table = write("t.tsv", 'de\ten\na\t"One,\nb\ttwo."\n')
    assert list(Corpus("de", "en", table)) == [("a", ['"One,']), ("b", ['two."'])]


def test_json_lines_with_nested_keys_lists_and_numbers():
    table = write(
        "t.jsonl", '{"t": {"de": 1.50, "en": ["x", "y"]}}\n{"t": {"de": "a", "en": null}}'
    )
    assert list(Corpus("t.de", "t.en", table)) == [("1.50", ["x", "y"]), ("a", [])]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "de,fr\na,b\n", r"no header names the columns \['de', 'en'\]"),
        ("t.csv", "de,en\na,b\nc,d,e\n", "line 3: found 3 cells"),
        ("t.csv", 'de,en\na,b\n"c,d\ne,f\n', "line 3: broken quoting"),
        ("t.csv", "de,en,EN\na,b,c\n", "two columns are 'en'"),
        ("t.tsv", "de\ten\na\n", "line 2: found 1 cells"),
        ("t.jsonl", '{"de": "a", "en": "b"}\n{"de": "a"}', "line 2: there is no key 'en'"),
        ("t.jsonl", '{"de": "a", "en": \n', "line 1: .* one JSON object on each line"),
        ("t.jsonl", '{"de": {"x": "a"}, "en": "b"}', "line 1: 'de' is not text"),
    ],
)
def test_a_faulty_table_is_named_with_its_line(name, content, message):
    with pytest.raises(InputError, match=message):
        list(Corpus("de", "en", table=write(name, content)))


SOURCE_SGML = """<srcset><doc docid="a"><p><seg id="1">S&P &amp; <b></seg></p></doc>
<DOC docid='b'><seg id=1>
two
</seg></DOC></srcset>"""


def test_sgml_is_matched_by_id_and_may_hold_several_references():
    references = "".join(
        f'<doc sysid="{system}" docid="{document}"><seg id="1">{system}{document}</seg></doc>\n'
        for system in "xy"
        for document in "ba"
    )
    corpus = Corpus(write("s.sgm", SOURCE_SGML), write("r.sgm", references))
    assert list(corpus) == [("S&P & <b>", ["xa", "ya"]), ("two", ["xb", "yb"])]


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (SOURCE_SGML.replace('"a"', '"c"'), "lacks segment 1 of document 'a'"),
        (SOURCE_SGML.replace("\n</seg>", ""), "line 2: this <seg> is never closed"),
        (SOURCE_SGML.splitlines()[0], "s.sgm has 2, r.sgm has 1"),
        ("plain\ntext", "no <seg>"),
    ],
)
def test_faulty_sgml(references, message):
    with pytest.raises(InputError, match=message):
        list(Corpus(write("s.sgm", SOURCE_SGML), write("r.sgm", references)))


@pytest.mark.parametrize(
    ("source", "target", "count"),
    [
        ("2014-deen-src.en", "2014-deen-ref.de", 3003),
        ("2017-enzh-src.en", "2017-enzh-ref.zh", 2001),
        ("2017-zhen-src.zh", "2017-zhen-ref.en", 2001),
    ],
)
def test_wmt_test_sets(source, target, count):
    examples = list(Corpus(*(str(real_data(f"wmt/newstest{n}.sgm")) for n in (source, target))))
    assert len(examples) == count
    assert all(example.source and len(example.references) == 1 for example in examples)
