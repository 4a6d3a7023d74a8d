"""The readers, on files built here from the formats' descriptions, and on real ones."""

import json
import os
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from lzallright import LZOCompressor
from PIL import Image

from stepcredit.datamodules import InputError
from stepcredit.datamodules.driving.trajectories import (
    Trajectory,
    lzo,
    read_trajectory,
    write_trajectory,
)
from support import CHECKOUT, real_data

UID = "Synthetic_map-0123456789abc"
TIMES_MS = np.arange(0, 5000, 100)
END = 0xFACADE01


def run(times_ms=TIMES_MS, lane=0):
    """In the game's frame: 40 m/s along x, climbing, and drifting towards z."""
    seconds = np.asarray(times_ms) / 1000
    return np.column_stack([100 + 40 * seconds, 9 + seconds, 500 + lane + 8 * seconds])


def ours(points):
    x, y, z = points.T
    return pytest.approx(np.column_stack([x, -z, y]), abs=1e-3)


def words(*values):
    return b"".join(struct.pack("<I", int(value) % 2**32) for value in values)


def sized(data):
    return words(len(data)) + data


def zipped(data):
    return words(len(data)) + sized(zlib.compress(data))


def forever(points=None, version=9, times_ms=None):
    """With times, the samples differ in size too."""
    points = run() if points is None else points
    sizes = [61 + (i % 2) * (times_ms is not None) for i in range(len(points))]
    states = [struct.pack("<3f", *p).ljust(n, b"\7") for p, n in zip(points, sizes, strict=True)]
    layout = [61] if times_ms is None else [-1, *sizes[:-1], len(times_ms), *times_ms]
    head = words(0x0A02B000, times_ms is None, 0, 100, version)
    samples = sized(b"".join(states)) + words(len(points), 0, *layout)
    return words(0x0303F005) + zipped(head + samples)


def record(version=10, cars=(TIMES_MS,), offset=47):
    data = words(0, 5000, 2)
    for class_id in 0x2D001000, 0x0A018000:
        data += words(class_id, 1, 2, 3) + sized(b"state") + words(4)
    data += words(1, 5, 6, 7) + b"\1"
    entities = [(0, TIMES_MS[:3]), (0, TIMES_MS[:0]), *((1, times) for times in cars)]
    for number, (kind, times) in enumerate(entities, start=1):
        places = run(times, lane=99 * (1 - kind))
        states = [(b"\7" * offset + struct.pack("<3f", *p)).ljust(107, b"\0") for p in places]
        data += words(kind, 0, 0, 5000, 0)
        if version == 10:
            data += b"".join(
                b"\1" + words(t) + sized(s) for t, s in zip(times, states, strict=True)
            )
            data += b"\0"
        elif states:
            data += words(len(states), 107, *np.diff(times, prepend=0))
            for column in zip(*states, strict=True):
                data += bytes((np.diff(column, prepend=0) % 256).tolist())
        else:
            data += words(0)
        data += bytes([number < len(entities)]) + b"\1" + words(1, 2) + sized(b"event") + b"\0"
    return words(0x0911F000, 0x0911F000, version) + zipped(data)


def ghost(samples, race_ms=4250):
    uid = words(0x03092010, 0x40000000) + sized(UID.encode()) + words(0x03092013)
    return samples + words(0x03092005) + b"PIKS" + words(4, race_ms) + uid + words(END)


def gbx(body, header=b"", class_id=0x03092000, packed=True):
    if packed:
        body = words(len(body)) + sized(LZOCompressor().compress(body))
    form = b"BUCR" if packed else b"BUUR"
    return b"GBX\6\0" + form + words(class_id) + sized(header) + words(2, 0) + body


def replay(*ghosts):
    """Its map holds the author's ghost, which is faster."""
    embedded = words(0x03093002) + sized(gbx(ghost(forever(run(lane=50)), 900), packed=False))
    header = b'<header type="replay"><challenge uid="OfTheReplay"/></header>'
    return gbx(embedded + b"".join(ghosts) + words(END), header, 0x03093000)


def read(data, name="run.Gbx"):
    Path(name).write_bytes(data)
    return read_trajectory(name)


def npy(array):
    np.save("array.npy", array)
    return Path("array.npy").read_bytes()


GHOSTS = {
    "forever": gbx(ghost(forever())),
    "united": gbx(ghost(forever(version=8))),
    "uneven": gbx(ghost(forever(times_ms=TIMES_MS))),
    "unpacked": gbx(ghost(forever()), packed=False),
    "rows": gbx(ghost(record())),
    "columns": gbx(ghost(record(11))),
    "countdown": gbx(ghost(record(cars=[np.arange(-1500, 5000, 100)]))),
    "two entities": gbx(ghost(record(11, cars=[TIMES_MS[20:], TIMES_MS[:21]]))),
}


def test_a_united_replay_with_the_older_chunk_ids():
    def united(points, race_ms):
        return ghost(forever(points), race_ms).replace(words(0x03092005), words(0x2401B005))

    authors = words(0x2403F002) + sized(gbx(united(run(lane=50), 900), packed=False))
    points = read(gbx(authors + united(run(), 4200), class_id=0x2407E000)).points
    assert points == ours(run(TIMES_MS[:43]))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ('exever="0.1.4.8"', "of TrackMania Original or Sunrise"),
        ('exever="0.1.7.9"', "of TrackMania Nations ESWC"),
        ('exever="3.3.0" exebuild="2016-11-07_16_15" title="TMCE@nadeolabs"', "Turbo"),
        ('exever="3.3.0" exebuild="2019-11-19_18_50" title="TMStadium"', "of TrackMania 2 "),
        ('exever="3.3.0" exebuild="2019-11-19_18_50" title="SMStorm"', "of ShootMania"),
        ('exever="3.3.0" exebuild="2024-02-26_11_36" title="TMStadium"', "holds no ghost"),
        ('exever="0.2.1.0"', "holds no ghost"),
    ],
)
def test_a_replay_of_another_game_names_it(fields, reason):
    with pytest.raises(InputError, match=reason):
        read(gbx(words(END), f'<header type="replay" {fields}></header>'.encode(), 0x03093000))


@pytest.mark.parametrize("zeros", [0, 7, 100_000])
def test_a_body_is_not_unpacked_beyond_its_declared_size(zeros, monkeypatch):
    copy = b"\x20" + bytes(zeros) + b"\xff\0\0"  # repeats the last byte
    bomb = b"\x15abcd" + copy * (100_000 // (zeros + 4) + 1) + b"\x11\0\0"
    assert len(LZOCompressor.decompress(bomb)) > 5_000_000
    monkeypatch.setattr(lzo, "LZOCompressor", None)
    with pytest.raises(InputError, match="does not unpack to the 100 bytes"):
        read(gbx(words(100) + sized(bomb), packed=False).replace(b"BUUR", b"BUCR"))


def test_lzo_data_unpacks_at_its_true_size_and_no_other():
    generator = np.random.default_rng(0)
    for _ in range(60):
        parts = [generator.bytes(n) for n in generator.choice([1, 2, 3, 5, 40, 300, 9000], 30)]
        data = b"".join(parts[i] for i in generator.integers(30, size=generator.integers(1, 60)))
        packed = LZOCompressor().compress(data)
        sizes = len(data) - 1, len(data), len(data) + 1
        assert [lzo.unpack(packed, size) for size in sizes] == [None, data, None]


@pytest.mark.parametrize("layout", GHOSTS)
def test_a_ghost_is_cut_at_the_finish_line(layout):
    points, times_s, map_uid = read(GHOSTS[layout], "no ending")
    race_ms = np.array([*range(0, 4300, 100), 4250])
    assert points == ours(run(race_ms))
    assert (times_s.tolist(), map_uid) == ((race_ms / 1000).tolist(), UID)


def test_a_replay_gives_its_fastest_finisher():
    lanes_and_times = (1, -1), (2, 4000), (3, 3000), (4, 3500)
    found = read(replay(*(ghost(forever(run(lane=lane)), ms) for lane, ms in lanes_and_times)))
    assert found.points == ours(run(TIMES_MS[:31], lane=3))
    assert found.map_uid == "OfTheReplay"


def test_a_ghost_that_gave_up_is_kept_whole_with_a_warning(caplog):
    assert read(gbx(ghost(forever(), -1))).points == ours(run())
    assert "did not finish" in caplog.text


def test_the_attempts_before_a_respawn_are_left_out(caplog):
    fall = run(TIMES_MS[20:30]) - np.arange(10)[:, None] * [0, 2, 0]
    driven = np.vstack([run(TIMES_MS[:20]), fall, run(TIMES_MS[10:20]), fall, run(TIMES_MS[10:])])
    found = read(gbx(ghost(forever(driven), 8900)))
    assert found.points == ours(run())
    assert found.times_s[9:11].tolist() == [0.9, 5.0]
    assert "2 respawn" in caplog.text


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "cut short"),
        (b"<html>Not found</html>", "not a Gbx file"),
        (GHOSTS["rows"].replace(b"GBX\6", b"GBX\7"), "version 7"),
        (GHOSTS["rows"].replace(b"BUCR", b"TUCR"), "only the binary"),
        (gbx(ghost(forever()), class_id=0x03043000), "is a map"),
        (gbx(ghost(record(12))), "record of version 12"),
        (gbx(ghost(forever(version=13))), "samples of version 13"),
        (replay(), "holds no ghost"),
        (gbx(ghost(record(cars=[]))), "no samples of a car"),
        (gbx(ghost(record(cars=[TIMES_MS, TIMES_MS]))), "several cars"),
        (gbx(ghost(record(11, offset=48))), "no car moves so"),
        (gbx(ghost(forever(), 9000)), "miss part of the race"),
        (gbx(ghost(forever(run() + (TIMES_MS > 2000)[:, None] * 300))), "2.10 s the car jumps"),
        (gbx(words(2**31 - 1, 3) + b"abc", packed=False).replace(b"BUUR", b"BUCR"), "declares"),
        (gbx(words(9) + sized(bytes(10**6)), packed=False).replace(b"BUUR", b"BUCR"), "9 bytes"),
        (gbx(ghost(words(0x0303F005, 99) + sized(zlib.compress(bytes(10**6))))), "checksum"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_gbx_file_that_cannot_be_trusted_is_refused(data, reason):
    with pytest.raises(InputError, match=f"^run.Gbx.* {reason}"):
        read(data)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize(("dtype", "order"), [("<f8", "C"), ("<f4", "F")])
def test_tmrl_and_linesight_arrays(protocol, dtype, order):
    array = np.asarray(run(), dtype, order)
    assert read(pickle.dumps(array, protocol), "reward.pkl").points == ours(run())
    assert read(npy(array), "map.npy") == (ours(run()), None, None)


def test_an_array_from_numpy_1():
    old = pickle.dumps(run(), 3).replace(b"numpy._core", b"numpy.core")
    assert read(old, "reward.pkl").points == ours(run())


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_a_pickle_is_never_run():
    for name, data in ("a.pkl", pickle.dumps(Trap())), ("a.npy", npy(np.array([Trap()]))):
        with pytest.raises(InputError, match=name):
            read(data, name)
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (run().T, r"shape \(3, 50\)"),
        (run()[[0, 0, -1]], "2 distinct points"),
        (run() / 1000, "in metres"),
        (np.vstack([run(), [np.nan] * 3]), "point 51 is no position"),
        (np.zeros((1_000_001, 3), np.float32), "over 1,000,000 points"),
    ],
)
def test_a_degenerate_array_is_refused(array, reason):
    for data in npy(array), pickle.dumps(array):
        with pytest.raises(InputError, match=reason):
            read(data)


def test_a_written_trajectory_reads_back_even_if_it_is_steep():
    for times_s, map_uid in (TIMES_MS / 1000, UID), (None, None):
        write_trajectory("é a/b.csv", Trajectory(run()[:, ::-1], times_s, map_uid))
        expected = pytest.approx(run()[:, ::-1]), pytest.approx(times_s), map_uid
        assert read_trajectory("é a/b.csv") == expected


@pytest.mark.parametrize(
    ("text", "third", "times_s"),
    [
        ("0,0\n10,0\n20,5", [20, 5, 0], None),
        ("0 0 1\n10 0 1\n20 5 2", [20, 5, 2], None),
        ("Lap 1\nHeight;Y (m);X (m);km/h\n1;0;0;9\n1;0;10;9\n2,5;5;20;9", [20, 5, 2.5], None),
        ("time_s,x,y\ns,m,m\n-1,0,0\n0,0,0\n1,10,0\n2,20,5", [20, 5, 0], [0, 1, 2]),
        ("# up: y,,\nx,y,z\n0,1,0\n10,1,0\n20,2,15", [20, -15, 2], None),
    ],
)
def test_a_table_as_people_have_it(text, third, times_s):
    found = read(text.encode("utf-16"), "lap.csv")
    assert (found.points[2].tolist(), found.times_s) == (third, pytest.approx(times_s))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("x,y,z\n0,1,0\n10,1,0\n20,2,15", "`# up: y` if"),
        ("# up: x\n0,0,0\n10,0,0\n20,5,0", "which axis points up"),
        ("0,0,0,0\n1,10,0,0\n2,20,5,0", "4 columns and no header"),
        ("x,y,time_s\n0,0,0\n10,0,1\n20,5,0", "backwards at point 3"),
        ("x,y\n0,0\n#DIV/0!,0\n10,0\n20,5", "line 3: '#DIV/0!' is not a number"),
        ("x,y,z\n0,0,0\n10,0\n20,5,0", "line 3: found 2 cells"),
    ],
)
def test_an_ambiguous_table_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        read(text.encode(), "lap.csv")


def damaged(data, count):
    """Cut, or with a byte or a whole number overwritten."""
    generator = np.random.default_rng(0)
    for place in generator.integers(len(data), size=count):
        yield data[:place]
        for patch in generator.bytes(1), words(generator.choice([0, -1, 2**31 - 1, 2**24])):
            yield data[:place] + patch + data[place + len(patch) :]


def assert_right_or_refused(data, untrimmed, count):
    """A race time has no checksum, so a damaged one may move the cut."""
    refused = 0
    for broken in damaged(data, count):
        try:
            points = read(broken).points[:-1]
        except InputError:
            refused += 1
        else:
            assert len(broken) >= len(data)
            shared = min(len(points), len(untrimmed))
            assert points[:shared] == pytest.approx(untrimmed[:shared], abs=1e-3)
    assert refused >= count


@pytest.mark.parametrize("layout", ["forever", "unpacked", "rows", "columns"])
def test_a_damaged_ghost_never_gives_wrong_points(layout):
    assert_right_or_refused(GHOSTS[layout], ours(run()).expected, 150)


@pytest.mark.parametrize("kind", ["forever", "rows", "columns", "npy", "pickle"])
def test_damage_that_no_checksum_catches_raises_nothing_else(kind):
    if kind in ("npy", "pickle"):
        files = damaged((npy if kind == "npy" else pickle.dumps)(run(TIMES_MS[:5])), 200)
    else:
        few = TIMES_MS[:5]
        chunk = {"forever": forever(run(few), times_ms=few), "rows": record(10, [few])}.get(
            kind, record(11, [few])
        )
        head = 4 if kind == "forever" else 12
        inside = damaged(zlib.decompress(chunk[head + 8 :]), 200)
        files = (gbx(ghost(chunk[:head] + zipped(data), 400), packed=False) for data in inside)
    accepted = 0
    for data in files:
        try:
            accepted += np.isfinite(read(data).points).all()
        except InputError:
            continue
    assert 0 < accepted < 450


REAL_GHOSTS = {  # points, the last one's time, and the map
    "gbxnet_TM2020.Ghost.Gbx": (216, 10.76, "AJFJd6yABuSMfgJGc8UpWRwUVa0"),
    "gbxnet_TM2020.Replay.Gbx": (142, 7.038, "Jd7V62wQ1Hus9OlhNU3nP9lnoi0"),
    "gbxnet_TMF.Replay.Gbx": (89, 8.73, "xnQFqcYGjeHh0_GMo69017aaKBc"),
    "gbxnet_TMU.Replay.Gbx": (54, 5.29, "zXKpCJEQOPTTcjGAG0TK1GOpcl5"),
}


@pytest.mark.parametrize("name", REAL_GHOSTS)
def test_real_ghosts(name):
    path = real_data(f"trackmania/{name}")
    points, times_s, map_uid = read_trajectory(path)
    assert (len(points), times_s[-1], map_uid) == REAL_GHOSTS[name]
    speeds = np.linalg.norm(np.diff(points, axis=0), axis=1) / np.diff(times_s)
    assert speeds[0] < 2 < 50 < speeds.max() < 100
    assert points[0, 0] % 32 == pytest.approx(16, abs=0.01)  # the middle of a start block
    assert_right_or_refused(path.read_bytes(), points[:-1], 40)


def test_a_real_linesight_trajectory():
    points = read_trajectory(real_data("trackmania/map5_0.5m_cl.npy")).points
    assert np.median(np.linalg.norm(np.diff(points, axis=0), axis=1)) == pytest.approx(0.5)
    assert np.ptp(points[:, 2]) < 1 < np.ptp(points[:, 1])


def test_the_command(stepcredit):
    Path("$o$f00 run.Ghost.Gbx").write_bytes(GHOSTS["rows"])
    out = stepcredit("trajectory", "$o$f00 run.Ghost.Gbx", "maps/a.csv", "--plot=a.png").out
    summary = {"points": 44, "length_m": 173.4, "lap_time_s": 4.25, "map_uid": UID}
    assert json.loads(out) == {"output": str(Path("maps/a.csv")), **summary}
    assert read_trajectory("maps/a.csv").points == ours(run([*TIMES_MS[:43], 4250]))
    assert Image.open("a.png").size == (800, 900)

    written = Path("maps/a.csv").read_bytes()
    Path("cut.Gbx").write_bytes(GHOSTS["rows"][:-9])
    Path("other.Gbx").write_bytes(gbx(ghost(forever(run(lane=9)))))
    for arguments, reason in [
        (("cut.Gbx", "maps/a.csv", "--overwrite"), "cut.Gbx is damaged or cut short"),
        (("maps/a.csv", "maps/a.csv", "--overwrite"), "is the input"),
        (("other.Gbx", "maps/a.csv"), "a.csv exists already"),
        (("other.Gbx", "b.csv", "--plot=a.png"), "a.png exists already"),
        (("maps/a.csv", "cut.Gbx"), "must end in .csv"),
        (("maps/a.csv", "b.csv", "--plot=a.txt"), "a.txt must end in .png"),
    ]:
        assert reason in stepcredit("trajectory", *arguments, status=2).err
    assert Path("maps/a.csv").read_bytes() == written
    assert not Path("b.csv").exists()
    stepcredit("trajectory", "other.Gbx", "maps/a.csv", "--overwrite")
    assert read_trajectory("maps/a.csv").points[0, 1] == -509


def test_the_manuals_example(stepcredit):
    page = (CHECKOUT / "docs/reference/trajectories.md").read_text(encoding="utf-8")
    example = page.split("```csv\n")[1].split("```")[0]
    Path("a.csv").write_text(example)
    stepcredit("trajectory", "a.csv", "b.csv")
    assert Path("b.csv").read_text() == example
