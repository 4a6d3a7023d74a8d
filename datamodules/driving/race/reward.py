"""The article's reward, in its points: progress along the reference in m/s. And our pace."""

from typing import Literal

from ...common.compiled import compiled

Reward = Literal["progress", "pace"]

MISTAKE = -50 / 3.6
REWARD_SCALE = 3.6 / 100  # to the learner, a step at 100 km/h is worth 1
FULL_REWARD_M, TOO_FAR_M = 10.0, 50.0


@compiled()
def distance_discount(distance_m: float) -> float:
    return min(max((TOO_FAR_M - distance_m) / (TOO_FAR_M - FULL_REWARD_M), 0.0), 1.0)


@compiled()
def is_mistake(progress_m: float, distance_m: float) -> bool:
    """`progress_m` is counted from the furthest point so far."""
    return distance_m > TOO_FAR_M or progress_m <= 0


@compiled()
def step_reward(progress_m: float, distance_m: float, seconds: float) -> float:
    if is_mistake(progress_m, distance_m):
        return MISTAKE
    return progress_m / seconds * distance_discount(distance_m)


@compiled()
def paced(reward: float, reference_speed: float) -> float:
    """The time that a step gained on the reference lap, in steps, scaled as the article's points.

    The bends ahead then hardly change a state's value, so the network can attend to the driving.
    """
    share = reward / reference_speed if reward >= 0 else reward * REWARD_SCALE
    return (share - 1) / REWARD_SCALE


@compiled()
def perpetuity(reward: float, discount: float) -> float:
    """The finish is worth its speed for ever, and a respawn a mistake for ever."""
    return reward / (1 - discount)
