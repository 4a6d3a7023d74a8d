"""Sample outputs as a table, in whichever loggers are in use."""

import html
from collections.abc import Sequence

from lightning import Trainer
from lightning.pytorch.loggers import TensorBoardLogger, WandbLogger


def log_table(trainer: Trainer, key: str, columns: list[str], rows: list[list[str]]) -> None:
    for logger in trainer.loggers:
        if isinstance(logger, TensorBoardLogger):
            logger.experiment.add_text(key, _html_table(columns, rows), trainer.global_step)
        elif isinstance(logger, WandbLogger):
            logger.log_text(key, columns=columns, data=rows, step=trainer.global_step)


def _html_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """TensorBoard renders Markdown, but leaves the text inside an HTML block alone."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + row("th", columns) + "".join(row("td", cells) for cells in rows) + "</table>"
