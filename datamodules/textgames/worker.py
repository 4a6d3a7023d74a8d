"""The process that holds one emulator. It ends when its connection closes."""

import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from .game import Game


def serve(connection: Connection) -> None:
    game = Game(*connection.recv())
    while True:
        request, news = connection.recv()
        game.findings.merge(news)
        turn = game.reset(request) if isinstance(request, int) else game.step(request)
        connection.send((turn, game.findings.take_news(), dict(game.take_counts())))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
