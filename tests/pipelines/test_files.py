"""Files as users have them, through the commands."""

import codecs
import json
import struct
import unicodedata
import zlib
from pathlib import Path

import pytest
import torch

from stepcredit.datamodules import InputError
from stepcredit.datamodules.files.photographs import read_photograph
from tracks import stadium

FOLDER = Path("mes données")


def from_windows(name, text):
    """UTF-16, CRLF, decomposed accents and blank lines at the end, in a folder with an odd name."""
    FOLDER.mkdir(exist_ok=True)
    text = unicodedata.normalize("NFD", text + "\n\n").replace("\n", "\r\n")
    (FOLDER / name).write_bytes(text.encode("utf-16"))
    return FOLDER / name


def clean(name, text):
    Path(name).write_bytes(text.encode())
    return name


def test_score_keeps_each_line_in_its_place(stepcredit):
    lines = ["un café très noir", "", "NA", "null", "a b c d e f"]
    odd = "\n".join([*lines[:-1], "a\u2028b\x85c\fd\re f"])
    Path("bom").write_bytes(codecs.BOM_UTF8 + odd.encode())
    references = clean("references", "\n".join(lines) + "\n")
    for hypotheses in ("bom", from_windows("h", odd)):
        files = f"--hypotheses={hypotheses}", f"--references={references}"
        assert json.loads(stepcredit("score", "--metric=chrf", *files).out)["chrf"] == 100


def test_a_spreadsheets_corpus_trains_the_same_model(stepcredit, one_thread):
    tables = {
        "a": clean("a.tsv", "de\ten\nGrüße, Welt\thello; world\nNA\tnull\n"),
        "b": from_windows("b.csv", 'Liste\n\n DE ;En\n"Grüße,\nWelt";"hello; world"\nNA;null'),
    }
    small = "--model.network.width=8", "--model.search.max_length=2", "--trainer.max_steps=1"
    for name, table in tables.items():
        corpus = json.dumps({"table": str(table), "source": "de", "target": "en"})
        data = f"--data.train={corpus}", f"--data.validation={corpus}"
        run = stepcredit(
            "fit", "-c=translation/mle", *data, *small, f"--trainer.default_root_dir={name}"
        )
        assert "Training on 2 pairs" in run.err
    a, b = (torch.load(f"{name}/checkpoints/last.ckpt")["state_dict"] for name in tables)
    torch.testing.assert_close(a, b, atol=0, rtol=0)


def test_a_spreadsheets_track_gives_the_same_lap(stepcredit):
    rows = "\n".join(",".join(f"{value:.3f}" for value in row) for row in stadium(200))
    header = "Circuit\nX (m); Y (m); Width right; Width left\n"
    european = from_windows("t.csv", header + rows.replace(",", ";").replace(".", ","))
    laps = [stepcredit("drive", f"--track={t}").out for t in (clean("t.csv", rows), european)]
    assert laps[0] == laps[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "one\ncafé\n".encode("cp1252"), "h, line 2: this is not UTF-8 text. Save"),
        (lambda: b"one\n" + b"a" * (2**24 + 1), "h, line 2: it has over 16,777,216 characters"),
    ],
)
def test_unreadable_text_is_named_with_line_and_mend(stepcredit, content, message):
    Path("h").write_bytes(content())
    command = "score", "--metric=bleu", "--hypotheses=h", "--references=h"
    assert message in stepcredit(*command, status=2).err


def test_a_track_of_too_many_points_is_refused(stepcredit):
    track = clean("t.csv", "0,0,5,5\n" * 1_000_001)
    assert "over 1,000,000 rows" in stepcredit("drive", f"--track={track}", status=2).err


def test_a_huge_image_is_refused_by_its_header():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 0, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(InputError, match="over 178 million pixels"):
        read_photograph(Path("huge.png"))
