import json
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

import tiny_models
from support import CHECKOUT, needs_newer_torch, real_data

PACKAGES = ("pipelines", "modules", "datamodules", "configs")


def test_the_wheel_holds_every_source_file_and_config_under_one_name():
    for name in PACKAGES:
        shutil.copytree(CHECKOUT / name, name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, name)
    files = (path for name in PACKAGES for path in Path(name).rglob("*") if path.is_file())
    expected = {f"stepcredit/{path.as_posix()}" for path in files}
    build = "import setuptools.build_meta as backend; backend.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def packages():
    for file in (file for name in PACKAGES for file in (CHECKOUT / name).rglob("__init__.py")):
        yield import_module(".".join(["stepcredit", *file.parent.relative_to(CHECKOUT).parts]))


def test_every_public_class_has_a_docstring_of_its_own():
    """`--help` prints it. A dataclass or a named tuple without one gets its signature instead."""
    public = [getattr(p, name) for p in packages() for name in getattr(p, "__all__", ())]
    summaries = {
        kind.__name__: (vars(kind).get("__doc__") or "").partition("\n\n")[0].strip()
        for kind in public
        if isinstance(kind, type)
    }
    assert "APG" in summaries
    assert [name for name, text in summaries.items() if not text.endswith(".")] == []


def test_every_public_name_can_be_imported():
    # Some are imported on first use, where the type checker does not look.
    for package in packages():
        missing = [name for name in getattr(package, "__all__", ()) if not hasattr(package, name)]
        assert not missing, package.__name__


def test_every_source_path_that_the_manual_names_exists():
    pages = CHECKOUT / "README.md", *(CHECKOUT / "docs").rglob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    named = set(re.findall(rf"`((?:{'|'.join(PACKAGES)}|tests|scripts)/[\w./-]*)`", text))
    assert "pipelines/cli.py" in named
    assert [path for path in named if not (CHECKOUT / path).exists()] == []


def test_the_benchmark_gives_every_side_the_same_work(stepcredit, tiny_mle):
    stepcredit("fit", *tiny_mle, "--data.train_pairs=3000", "--trainer.max_steps=150")
    checkpoint = "runs/synthetic_mle/checkpoints/last.ckpt"
    script = CHECKOUT / "scripts" / "benchmark.py"
    # With N = 1 nothing is random, so equal values mean equal weights, prefixes and limits.
    options = (
        f"--checkpoint={checkpoint}",
        "--batches=1",
        "--batch_tokens=60",
        "--top_n=1",
        "--count=1",
        "--threads=2",
        f"--t5={tiny_models.t5(Path('t5'))}",
    )
    output = subprocess.check_output([sys.executable, script, "rollouts", *options], text=True)
    report = json.loads(output.splitlines()[-1])
    assert list(report["ratios"]) == [
        "transformers_generate",
        "ctranslate2",
        "t5_generate",
        "t5_ctranslate2",
    ]
    assert len(set(report["t5"]["mean_length"].values())) == 1
    assert report["threads"] == 2
    ours = report["mean_value"]["coupled"]
    assert ours > 0
    assert list(report["mean_value"].values()) == pytest.approx([ours] * 4)


def benchmark(*arguments):
    command = [sys.executable, CHECKOUT / "scripts" / "benchmark.py", *arguments]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def test_the_precision_benchmark_shares_its_random_numbers(checkpoint):
    report = benchmark("precision", f"--checkpoint={checkpoint}", "--batches=2")
    moved = report["advantage_rms_difference"]
    assert 0 < moved["bfloat16"] < moved["another_draw"]


@needs_newer_torch
def test_a_step_at_the_papers_summarization_sizes_stays_under_4_gb():
    # The backward pass sets the peak, so a long stride shows it in a fraction of the time.
    report = benchmark("long_targets", "--strides=99")
    assert report["vocabulary"] == 50_000
    assert report["strides"]["99"]["peak_memory_mb"] * 2**20 < 4e9


def test_the_corpus_benchmark_prepares_every_copy():
    real_data("multi30k")
    (twice,) = benchmark("corpus", "--repeats=2")["corpora"]
    assert twice["pairs"] == 58_000
    assert twice["cache_mb"] > 1


def test_the_text_game_benchmark_compares_the_same_states():
    options = "--steps=3", "--samples=4", "--walkthrough_steps=3", "--updates=1", "--slow_games"
    command = [sys.executable, CHECKOUT / "scripts" / "benchmark.py", "textgames", *options]
    story = str(real_data("games/detective.z5"))
    report = json.loads(subprocess.check_output([*command, "--games", story]).splitlines()[-1])
    assert list(report["ratios"]) == ["valid_actions", "cold_walkthrough", "update", "update_gru"]
    game = report["games"][story]
    assert game["kept"] == game["stock_effects"] >= 4
    assert game["offered"] == game["walkthrough_steps"] > 0
