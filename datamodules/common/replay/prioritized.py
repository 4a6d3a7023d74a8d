"""Prioritized replay (Schaul et al. 2016) of many interleaved streams, with n-step returns.

A row holds one observation, what was done there, and the id of the row that followed. So each
observation is stored once, and an episode's last one has a row that is never drawn. Ids count all
rows ever added; a row's slot is its id modulo the capacity.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..compiled import compiled
from ..errors import require, require_share
from .sum_tree import empty_tree, find_leaves, set_leaf, set_leaves

Array = NDArray[Any]
_SMALLEST_ERROR = 1e-3  # so that every transition can be drawn again


@dataclass(frozen=True)
class Priorities:
    """These settings say how a transition's TD error becomes its priority.

    Args:
        exponent: A priority is this power of the error. 0 is uniform replay.
        correction: The importance weights' exponent. 1 undoes the preference in expectation.
    """

    exponent: float = 0.5
    correction: float = 0.5

    def __post_init__(self) -> None:
        require_share(exponent=self.exponent, correction=self.correction)


class TimeSteps(NamedTuple):
    """Time steps are observations in the order of time, each with the step that led to it."""

    stream: Array  # the index of its environment
    first: Array  # whether it starts an episode, so that no step led to it
    action: Array
    greedy: Array
    reward: Array
    terminated: Array
    observation: Sequence[Array]

    @staticmethod
    def of_starts(streams: Array, observation: Sequence[Array]) -> "TimeSteps":
        no = np.zeros(len(streams), np.bool_)
        action, reward = np.zeros(len(streams), np.int64), np.zeros(len(streams))
        return TimeSteps(streams, ~no, action, no, reward, no, observation)

    @staticmethod
    def joined(parts: Sequence["TimeSteps"]) -> "TimeSteps":
        *columns, observations = zip(*parts, strict=True)
        observation = [np.concatenate(arrays) for arrays in zip(*observations, strict=True)]
        return TimeSteps._make([*map(np.concatenate, columns), observation])


@dataclass(frozen=True)
class Sample:
    """A sample is a batch of transitions whose target is `reward + discount * V(next)`."""

    ids: Array
    observation: list[torch.Tensor]
    action: torch.Tensor
    reward: torch.Tensor  # discounted over up to n steps
    discount: torch.Tensor  # 0 after a terminal step
    next_observation: list[torch.Tensor]
    weight: torch.Tensor

    def to(self, device: torch.device, **_: object) -> "Sample":
        if device.type == "cpu":
            return self
        moved: dict[str, Any] = {
            name: [t.to(device) for t in value] if isinstance(value, list) else value.to(device)
            for name, value in vars(self).items()
            if name != "ids"
        }
        return Sample(self.ids, **moved)


class PrioritizedReplay:
    """Keep the newest time steps, and draw transitions in proportion to their priorities.

    Args:
        capacity: How many rows are kept.
        example: Observations that show the shapes and types to store.
        priorities: How errors become priorities.
    """

    def __init__(self, capacity: int, example: Sequence[Array], priorities: Priorities) -> None:
        self._capacity = capacity
        self._priorities = priorities
        self._observation = [np.zeros((capacity, *a.shape[1:]), a.dtype) for a in example]
        self._next_id = np.full(capacity, -1)
        self._action = np.zeros(capacity, np.int32)
        self._reward = np.zeros(capacity, np.float32)
        self._greedy, self._terminated = np.zeros((2, capacity), np.bool_)
        self._tree = empty_tree(capacity)
        self._latest_ids = np.zeros(0, np.int64)  # by stream
        self._added = 0
        self._highest = 1.0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    @property
    def weights(self) -> Array:
        """The sampling weight of each slot."""
        return self._tree[len(self._tree) // 2 :][: self._capacity]

    def add(self, time_steps: TimeSteps) -> None:
        """Store the time steps. A new transition gets the highest priority so far."""
        new_streams = max(int(time_steps.stream.max()) + 1 - len(self._latest_ids), 0)
        self._latest_ids = np.pad(self._latest_ids, (0, new_streams), constant_values=-1)
        slots = (self._added + np.arange(len(time_steps.stream))) % self._capacity
        for stored, new in zip(self._observation, time_steps.observation, strict=True):
            stored[slots] = new
        _link(
            tuple(time_steps[:-1]),
            self._steps,
            self._tree,
            self._latest_ids,
            self._added,
            self._highest,
        )
        self._added += len(slots)

    def sample(
        self, count: int, return_steps: int, discount: float, generator: np.random.Generator
    ) -> Sample:
        """Draw one transition from each of `count` equal shares of the total priority."""
        slots, ids, weights = _draw(
            self._tree,
            generator.random(count),
            self._added,
            self._capacity,
            self._priorities.correction,
        )
        actions, rewards, discounts, ends = _returns(slots, self._steps, return_steps, discount)
        return Sample(
            ids,
            [torch.from_numpy(stored.take(slots, 0)) for stored in self._observation],
            torch.from_numpy(actions),
            torch.from_numpy(rewards),
            torch.from_numpy(discounts),
            [torch.from_numpy(stored.take(ends, 0)) for stored in self._observation],
            torch.from_numpy(weights),
        )

    def update(self, ids: Array, errors: Array) -> None:
        """Set priorities from TD errors, except for rows overwritten since they were drawn."""
        rows = self._added, self._capacity
        highest = _prioritize(self._tree, ids, errors, *rows, self._priorities.exponent)
        self._highest = max(self._highest, highest)

    def state_dict(self) -> dict[str, Any]:
        """The rows, oldest first. A link counts from the oldest."""
        oldest = self._added - len(self)
        slots = np.arange(oldest, self._added) % self._capacity
        links = np.maximum(self._next_id[slots] - oldest, -1)
        columns = {name: array[slots] for name, array in self._columns.items()}
        columns |= {"next": links, "weight": self.weights[slots]}
        return {name: torch.from_numpy(array) for name, array in columns.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        rows = len(state["next"])
        require(
            rows <= self._capacity,
            f"The checkpoint's replay buffer has {rows:,} rows. Raise replay_capacity to that.",
        )
        for name, array in self._columns.items():
            if array.size:  # an older file may lack an input that is not in use
                array[:rows] = state[name].numpy()
        self._next_id[:rows] = state["next"].numpy()
        set_leaves(self._tree, np.arange(rows), state["weight"].numpy())
        self._added, self._highest = rows, float(self.weights.max(initial=1.0))

    @property
    def _steps(self) -> tuple[Array, ...]:
        return self._next_id, self._action, self._greedy, self._reward, self._terminated

    @property
    def _columns(self) -> dict[str, Array]:
        steps = zip(("action", "greedy", "reward", "terminated"), self._steps[1:], strict=True)
        return dict(steps) | {f"observation_{i}": a for i, a in enumerate(self._observation)}


@compiled()
def _link(
    time_steps: tuple[Array, ...],
    steps: tuple[Array, ...],
    tree: Array,
    latest_ids: Array,
    first_id: int,
    priority: float,
) -> None:
    streams, firsts, actions, greedy, rewards, terminated = time_steps
    next_id, capacity = steps[0], len(steps[0])
    for i in range(len(streams)):
        new, before = first_id + i, latest_ids[streams[i]]
        next_id[new % capacity] = -1
        set_leaf(tree, new % capacity, 0.0)
        latest_ids[streams[i]] = new
        if not firsts[i] and before >= 0 and before > new - capacity:
            slot = before % capacity
            next_id[slot], steps[1][slot], steps[2][slot] = new, actions[i], greedy[i]
            steps[3][slot], steps[4][slot] = rewards[i], terminated[i]
            set_leaf(tree, slot, priority)


@compiled()
def _draw(
    tree: Array, uniform: Array, added: int, capacity: int, correction: float
) -> tuple[Array, Array, Array]:
    """Return the slots, ids and importance weights of the drawn rows."""
    slots = find_leaves(tree, (np.arange(len(uniform)) + uniform) / len(uniform))
    priorities, newest = tree[len(tree) // 2 + slots], added - 1
    weights = (priorities / priorities.min()) ** -correction
    return slots, newest - (newest - slots) % capacity, weights.astype(np.float32)


@compiled()
def _prioritize(
    tree: Array, ids: Array, errors: Array, added: int, capacity: int, exponent: float
) -> float:
    """Return the highest of the new priorities."""
    kept = (ids >= added - capacity) & np.isfinite(errors)
    priorities = (np.abs(errors[kept]).astype(np.float64) + _SMALLEST_ERROR) ** exponent
    set_leaves(tree, ids[kept] % capacity, priorities)
    return float(priorities.max()) if len(priorities) else 0.0


@compiled()
def _returns(
    slots: Array, steps: tuple[Array, ...], return_steps: int, discount: float
) -> tuple[Array, Array, Array, Array]:
    """A return stops before an exploring action, whose rewards are not the greedy policy's."""
    next_id, action, greedy, reward, terminated = steps
    rewards, discounts = np.zeros(len(slots), np.float32), np.ones(len(slots), np.float32)
    ends = slots.copy()
    for i in range(len(slots)):
        for _ in range(return_steps):
            rewards[i] += discounts[i] * reward[ends[i]]
            discounts[i] *= 0.0 if terminated[ends[i]] else discount
            ends[i] = next_id[ends[i]] % len(next_id)
            if next_id[ends[i]] < 0 or not greedy[ends[i]]:
                break
    return action[slots].astype(np.int64), rewards, discounts, ends
