"""Evaluate a trajectory on many emulator seeds, and cut its detours."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from ..engine.trajectory import ReplayResult, Trajectory, TrajectoryStep, reward_ids_of
from ..engine.turn import inventory_size

Replay = Callable[[int, Trajectory], ReplayResult]  # from an emulator seed
_SEEDS_FOR_LUCK = 12
_MAX_REPLACEMENTS = 12


def beats(
    replay: Replay, trajectory: Trajectory, seeds: Sequence[int], mean: float, at_best: int
) -> bool:
    """Whether its mean score is higher. The trial ends once `at_best` every time would not do."""
    slack = (at_best - mean) * len(seeds)
    for seed in seeds:
        if slack <= 0:
            break
        slack -= at_best - replay(seed, trajectory).score
    return slack > 0


def shorten(
    replay: Replay,
    trajectory: Trajectory,
    seeds: Sequence[int],
    known: Trajectory,
    keep_inventory: bool,
) -> Trajectory:
    """Leave out what costs no score. The beginning that it shares with `known` is short already."""

    def outcome(trajectory: Trajectory, seed: int) -> tuple[int, int]:
        result = replay(seed, trajectory)
        return result.score, inventory_size(result.inventory) if keep_inventory else 0

    def does_as_well(shorter: Trajectory) -> bool:
        successes = failures = 0
        for seed in seeds:
            is_success = outcome(shorter, seed) >= best
            successes, failures = successes + is_success, failures + (not is_success)
            if successes == needed or failures > allowed:
                break
        return successes >= needed

    alike = (a.command == b.command for a, b in zip(trajectory, known, strict=False))
    settled = len(list(takewhile(bool, alike)))
    outcomes = [outcome(trajectory, seed) for seed in seeds[:_SEEDS_FOR_LUCK]]
    best = max(outcomes)
    # A cut changes the luck of all that follows, so where luck counts it need not always work.
    needed, allowed = (min(4, len(seeds)), 0) if min(outcomes) == best else (2, 4)
    start = len(trajectory) - 1
    while start >= 0:
        cuts = (
            trajectory[:start] + trajectory[end:] for end in _detours(trajectory, start, settled)
        )
        if shorter := next(filter(does_as_well, cuts), None):
            trajectory = shorter
        else:
            start -= 1
    return trajectory


def replace_no_op(
    replay: Callable[[Trajectory], ReplayResult],
    commands: Sequence[str],
    step: int,
    offered: Sequence[str],
    score: int,
) -> str:
    """Replace a no-op command with a valid action that keeps the score.

    Without any, the command stays. The game is left just before it.
    """
    trajectory = tuple(TrajectoryStep(command, 0, 0, 0, 0) for command in commands)
    before, after = trajectory[:step], trajectory[step + 1 :]
    others = sorted(offered, key=lambda command: command != "wait")[:_MAX_REPLACEMENTS]
    serving = (
        c for c in others if replay((*before, TrajectoryStep(c, 0, 0, 0, 0), *after)).score >= score
    )
    chosen = next(serving, commands[step])
    replay(before)
    return chosen


def _detours(trajectory: Trajectory, start: int, settled: int) -> Iterator[int]:
    """Where stretches from `start` end that score nothing and come back to its room."""
    for end in range(start + 1, len(trajectory)):
        comes_back = end > settled and trajectory[end].place == trajectory[start].place
        if comes_back and not reward_ids_of(trajectory[start:end]):
            yield end
