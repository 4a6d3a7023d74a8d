"""`stepcredit export`: a fine-tuned pretrained model as a folder for `transformers`."""

import argparse
import json
from pathlib import Path


def main(command: str, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog=f"stepcredit {command}",
        description="Write a checkpoint's pretrained model, tokenizer and search settings with "
        "save_pretrained.",
    )
    parser.add_argument("--checkpoint", required=True, help="one whose network is Pretrained")
    parser.add_argument("--output", type=Path, required=True, help="a new or empty folder")
    options = parser.parse_args(arguments)

    from ..modules.generation import GenerationModule

    model = GenerationModule.load(options.checkpoint)
    model.save_pretrained(options.output)
    print(json.dumps({"folder": str(options.output), "prompt": model.network.shape["prompt"]}))
