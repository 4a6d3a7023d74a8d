"""`stepcredit score`: line-aligned files in, JSON out."""

import argparse
import json

from ..datamodules.files.aligned import read_aligned
from ..datamodules.files.locations import find_file
from ..modules.bleu_settings import require_language
from .metrics import METRICS, corpus_score


def main(command: str, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog=f"stepcredit {command}",
        description="Score outputs against references. Prints the score (0 to 100) as JSON.",
    )
    parser.add_argument("--metric", choices=METRICS, required=True)
    parser.add_argument(
        "--hypotheses", required=True, metavar="FILE", help="the outputs, one on each line"
    )
    parser.add_argument(
        "--references",
        required=True,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="one file for each set of references: lines, gzipped or not, or WMT's SGML",
    )
    parser.add_argument("--language", help="the outputs' language code; zh picks Chinese BLEU")
    options = parser.parse_args(arguments)

    rows = list(read_aligned([find_file(f) for f in (options.hypotheses, *options.references)]))
    references = [[text for text in row[1:] if text] for row in rows]
    if options.metric == "bleu":
        require_language(options.language, map("".join, references), "--language")
    score = corpus_score(options.metric, [row[0] for row in rows], references, options.language)
    print(json.dumps({options.metric: score.value, "signature": score.signature}))
