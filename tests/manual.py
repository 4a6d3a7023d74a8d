"""Follow a page of the manual as a reader would: save its files, and run its commands and code."""

import re
import runpy
import shlex
from functools import partial
from pathlib import Path
from unittest import mock

import lightning

from support import CHECKOUT

_BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def _blocks(page):
    return _BLOCK.findall((CHECKOUT / "docs" / page).read_text(encoding="utf-8"))


def blocks(page, language):
    return [text for kind, _, text in _blocks(page) if kind == language]


def commands(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()]


def save_files(page):
    for _, name, text in _blocks(page):
        if name:
            Path(name).write_text(text, encoding="utf-8")


def follow(page, stepcredit, brief, replace=()):
    """Gives the standard output of each of our commands.

    `brief` holds the options that shorten `fit` and `run`. In Python, every `Trainer` makes one
    step, and each pair in `replace` changes the code. `bash` blocks need hardware, and are not run.
    """
    save_files(page)
    outputs = []
    for kind, name, text in _blocks(page):
        if kind == "python" and not name:
            for old, new in replace:
                text = text.replace(old, new)
            one_step = partial(lightning.Trainer, fast_dev_run=True)
            with mock.patch.object(lightning, "Trainer", one_step):
                exec(text, {"__name__": "__main__"})
        for program, *arguments in commands(text) if kind == "sh" else ():
            if program == "python":
                runpy.run_path(*arguments, run_name="__main__")
            elif program != "tensorboard":
                assert program in ("lightning", "stepcredit")
                outputs.append(_call(stepcredit, arguments, brief))
    return outputs


def _call(stepcredit, arguments, brief):
    if ">" in arguments:
        output = _call(stepcredit, arguments[:-2], brief)
        Path(arguments[-1]).write_text(output, encoding="utf-8")
        return output
    shortening = brief(arguments) if callable(brief) else brief
    return stepcredit(*arguments, *(shortening if arguments[0] in ("fit", "run") else ())).out
