"""The process that holds one emulator. It ends when its connection closes."""

import mmap
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from .game import Game


def serve(connection: Connection, trial_file: int) -> None:
    on_trial: Any = memoryview(mmap.mmap(trial_file, 0)).cast("q")
    story, episode_steps, valid_actions = connection.recv()
    game = Game(story, episode_steps, valid_actions, on_trial)
    while True:
        request, news = connection.recv()
        game.findings.merge(news)
        turn = game.reset(request) if isinstance(request, int) else game.step(request)
        connection.send((turn, game.findings.take_news(), dict(game.take_counts())))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
