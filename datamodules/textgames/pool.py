"""Games side by side, each in a process that may crash or hang without harm."""

import logging
import mmap
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import weakref
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from ..errors import InputError, require_positive
from .findings import Entry, Findings
from .turn import Turn, View

log = logging.getLogger(__name__)

_STARTS = 3  # tries, before the story itself takes the blame
_LONGEST_WAIT_S = 10**6  # that `poll` accepts
_CRASHES = (signal.SIGSEGV, signal.SIGFPE, signal.SIGABRT, signal.SIGBUS, signal.SIGILL)


def draw_seed(generator: np.random.Generator) -> int:
    """For an emulator. Never 0, which Jericho would replace with the walkthrough's seed."""
    return int(generator.integers(1, 2**31 - 1))


class _Worker:
    """Not a `multiprocessing.Process`: that would import the user's script and PyTorch again,
    and could not be started from a daemonic process such as a Gymnasium vector environment's."""

    def __init__(self, settings: tuple[object, ...], news: list[Entry], deadline_s: float) -> None:
        ours, theirs = socket.socketpair()
        # A process that has stopped reading must not block a long message for ever.
        ours.setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", int(deadline_s) + 1, 0)
        )
        with theirs, tempfile.TemporaryFile() as trial_file:
            trial_file.truncate(8)
            self.on_trial = memoryview(mmap.mmap(trial_file.fileno(), 0)).cast("q")
            files = theirs.fileno(), trial_file.fileno()
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    f"{__package__}.worker",
                    *map(str, (os.getpid(), *files)),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=files,
                process_group=0,  # Ctrl-C is for the parent, which saves first
            )
        self.connection = Connection(ours.detach())
        self.close = weakref.finalize(self, _stop, self.process, self.connection)
        self.unsent_news = news
        self.connection.send(settings)


def _stop(process: subprocess.Popen[bytes], connection: Connection) -> None:
    connection.close()
    process.kill()
    process.wait()


class GamePool:
    """Copies of one story that move in lockstep and share what they learn about valid actions.

    Args:
        story: A checked story file.
        size: The number of games.
        episode_steps: The steps after which an episode is truncated.
        valid_actions: Whether to find them.
        deadline_s: How long a step may take before its emulator is replaced.
    """

    def __init__(
        self, story: Path, size: int, episode_steps: int, valid_actions: bool, deadline_s: float
    ) -> None:
        require_positive(environments=size, episode_steps=episode_steps, deadline_s=deadline_s)
        self.story = story
        self.size = size
        self.episode_steps = episode_steps
        self._settings = (story, episode_steps, valid_actions)
        self._deadline_s = min(deadline_s, _LONGEST_WAIT_S)
        self._workers: dict[int, _Worker] = {}
        self._scores = [0] * size
        self.findings = Findings()
        self.counts: Counter[str] = Counter()

    @property
    def process_ids(self) -> list[int]:
        return [worker.process.pid for worker in self._workers.values()]

    def reset(self, place: int, seed: int) -> Turn:
        for _ in range(_STARTS):
            turn = self._exchange({place: seed})[place]
            if not turn.is_over:
                return turn
        cause = {
            "lost": f"the emulator crashed, or needed more than deadline_s ({self._deadline_s})",
            "halted": "it halted with an error",
            None: "it ended at once",
        }[turn.fault]
        raise InputError(f"{self.story} does not start: {cause}. Is the file damaged?")

    def step(self, commands: Mapping[int, str]) -> dict[int, Turn]:
        return self._exchange(commands)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _exchange(self, requests: Mapping[int, int | str]) -> dict[int, Turn]:
        try:
            return self._send_and_receive(requests)
        except BaseException:  # such as Ctrl-C: every later reply would be one behind
            self.close()
            raise

    def _send_and_receive(self, requests: Mapping[int, int | str]) -> dict[int, Turn]:
        """Send each game a seed or a command. Replies count in order, so that runs repeat."""
        for place, request in requests.items():
            if place not in self._workers:
                known = list(self.findings.entries.items())
                self._workers[place] = _Worker(self._settings, known, self._deadline_s)
            worker = self._workers[place]
            with suppress(OSError):  # its missing reply will tell
                worker.connection.send((request, worker.unsent_news))
            worker.unsent_news = []

        deadline = time.monotonic() + self._deadline_s
        turns = {}
        for place, request in requests.items():
            turn = self._receive(place, deadline) or self._replace(place, request)
            if turn.fault:
                self.counts[turn.fault] += 1
            turns[place], self._scores[place] = turn, turn.score
        return turns

    def _receive(self, place: int, deadline: float) -> Turn | None:
        worker = self._workers[place]
        try:
            if not worker.connection.poll(max(deadline - time.monotonic(), 0)):
                return None
            reply: tuple[Turn, list[Entry], dict[str, int]] = worker.connection.recv()
        except (EOFError, OSError):
            return None
        turn, news, counts = reply
        self.counts.update(counts)
        self._spread(news, worker)
        return turn

    def _spread(self, news: list[Entry], source: _Worker) -> None:
        self.findings.merge(news)
        for worker in self._workers.values():
            if worker is not source:
                worker.unsent_news += news

    def _replace(self, place: int, request: int | str) -> Turn:
        """End the episode. The next `reset` starts a new process."""
        worker = self._workers.pop(place)
        hung = not worker.connection.poll()  # a dead one's has its end to read
        if not hung:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(1)  # for its own status
        worker.close()
        if worker.on_trial[0] and -worker.process.returncode in _CRASHES:  # not a kill or a delay
            self._spread([(worker.on_trial[0], ())], worker)
        command = request if isinstance(request, str) else ""
        log.warning(
            f"An emulator {'stopped answering' if hung else 'crashed'} "
            f"{f'after {command!r}' if command else 'at the start'}, and is replaced."
        )
        return Turn(View("", "", "", command, ()), self._scores[place], 0, False, True, "lost")
