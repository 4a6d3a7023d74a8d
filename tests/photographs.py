"""A synthetic captioning set: plain colours, named by their captions."""

from pathlib import Path

from PIL import Image

COLOURS = ["red", "green", "blue", "yellow"]


def write_colours(folder=Path("photos"), copies=3):
    """The path of a CSV of captions."""
    folder.mkdir(parents=True)
    rows = ["image,caption"]
    for copy in range(copies):
        for colour in COLOURS:
            Image.new("RGB", (20 + copy, 30), colour).save(folder / f"{colour}{copy}.png")
            rows += [
                f"{colour}{copy}.png,{text}" for text in (f"A {colour} wall.", f"{colour} wall")
            ]
    (folder / "captions.csv").write_text("\n".join(rows))
    return str(folder / "captions.csv")
