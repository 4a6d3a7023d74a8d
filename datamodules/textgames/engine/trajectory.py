"""Trajectories that can be replayed under another emulator seed."""

from typing import NamedTuple

from .turn import Turn, room_id, text_hash

MAX_TRIES = 10  # of a move that has to work, such as a blow in a fight


class TrajectoryStep(NamedTuple):
    """Holds a command, and hashes of its outcome."""

    command: str
    room: int  # in which it was given
    reply: int
    obstacle: int  # the first line that it removed from the look, or 0. It repeats while that stays
    reward_id: int  # the reward and where it came, with its sign, or 0
    place: int = 0  # in which it was given

    @staticmethod
    def of(before: Turn, turn: Turn) -> "TrajectoryStep":
        view, after = before.view, turn.view
        remaining = line_hashes(after.look)
        obstacle = next((line for line in line_hashes(view.look) if line not in remaining), 0)
        reply = text_hash(after.observation)
        heading = after.look.partition("\n")[0]
        sign = (turn.reward > 0) - (turn.reward < 0)
        reward_id = sign * text_hash(f"{abs(turn.reward)} {heading}")
        command, room = after.previous_action, room_id(view.look)
        return TrajectoryStep(command, room, reply, obstacle, reward_id, before.place)


Trajectory = tuple[TrajectoryStep, ...]
RewardIds = tuple[int, ...]


def line_hashes(look: str) -> list[int]:
    return [text_hash(line) for line in look.splitlines() if line.strip()]


def reward_ids_of(trajectory: Trajectory) -> RewardIds:
    """Identify a trajectory's rewards, in any order and without those that were undone."""
    reward_ids: list[int] = []
    for reward_id in filter(None, (move.reward_id for move in trajectory)):
        if -reward_id in reward_ids:
            reward_ids.remove(-reward_id)
        else:
            reward_ids.append(reward_id)
    return tuple(sorted(reward_ids))


class ReplayResult(NamedTuple):
    """Holds the state in which the replay of a trajectory ended."""

    commands: list[str]  # as given, with repeats
    score: int
    look: str  # empty if the episode is over
    inventory: str
    steps_on_track: int = 0  # the first so many were taken in their own places
