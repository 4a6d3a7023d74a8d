"""What the learner knows of an environment: the arrays that it observes, and its actions."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ...common.errors import InputError, require
from ..race.game import ACTIONS
from ..race.sensors import SMALLEST_FRAME, Observations, Sensors

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Input:
    """One array of an observation is turned into an image or a vector for the network.

    Args:
        path: The keys that lead to it through dicts and tuples.
        shape: Its shape in one observation.
        is_bytes: It holds values from 0 to 255.
        categories: If above 0, each element is one of so many, and is encoded one-hot.
        first: The lowest of those categories.
    """

    path: Path
    shape: tuple[int, ...]
    is_bytes: bool = False
    categories: int = 0
    first: int = 0

    @property
    def is_image(self) -> bool:
        """Two axes are long enough for convolutions. Any others count as channels."""
        return not self.categories and (_is_picture(self.shape) or _is_picture(self.shape[:-1]))

    def encode(self, values: Any, rows: int) -> NDArray[Any]:
        """An image ends in its height and width, and its bytes stay bytes."""
        array = np.asarray(values, np.uint8 if self.is_bytes else np.float32)
        if array.size != rows * math.prod(self.shape):
            raise InputError(
                f"The policy was made for {self.name} of the shape {self.shape}, not {array.shape}."
            )
        array = array.reshape(rows, *self.shape)
        if self.categories:
            categories = np.arange(self.first, self.first + self.categories)
            return np.asarray(array[..., None] == categories, np.float32)
        if self.is_image and not _is_picture(self.shape):
            return np.moveaxis(array, -1, -3)
        return array

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    def find(self, observation: Any) -> Any:
        try:
            for key in self.path:
                observation = observation[key]
        except (LookupError, TypeError):
            raise InputError(f"The policy needs {self.name}, which is missing.") from None
        return observation


@dataclass(frozen=True)
class EnvSpec:
    """The Q-network is built from these inputs, and has an output for each action."""

    inputs: tuple[Input, ...]
    actions: int

    @classmethod
    def of_car(cls, sensors: Sensors) -> Self:
        arrays = sensors.empty(1)._asdict().items()
        inputs = (
            Input((name,), array.shape[1:], array.dtype == np.uint8) for name, array in arrays
        )
        return cls(tuple(inputs), len(ACTIONS))

    @classmethod
    def of_spaces(cls, observations: Space[Any], actions: Space[Any]) -> Self:
        if not isinstance(actions, spaces.Discrete):
            raise InputError(
                f"DQN needs Discrete actions, but the environment's are {actions}. Choose its "
                "discrete form, or wrap it in gymnasium.wrappers.DiscretizeAction."
            )
        inputs = tuple(_inputs(observations, ()))
        require(bool(inputs), "The environment's observations are empty.")
        return cls(inputs, int(actions.n))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(tuple(Input(**each) for each in stored["inputs"]), stored["actions"])

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def encode(self, observations: Any) -> tuple[list[NDArray[Any]], bool]:
        """Return the network's inputs, and whether a batch was given and not one observation."""
        if isinstance(observations, Observations):
            observations = observations._asdict()
        first = self.inputs[0]
        shape = np.shape(first.find(observations))
        is_batch = len(shape) > len(first.shape)
        rows = shape[0] if is_batch else 1
        # A sensor that is off has an empty array, which the Gymnasium form leaves out.
        found = (each.find(observations) if all(each.shape) else () for each in self.inputs)
        arrays = [
            each.encode(values, rows) for each, values in zip(self.inputs, found, strict=True)
        ]
        return arrays, is_batch

    def example(self) -> list[NDArray[Any]]:
        """Return the network's inputs for a batch of one, for their shapes and types."""
        return [each.encode(np.zeros(each.shape), 1) for each in self.inputs]


def _is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 2 and min(shape[-2:]) >= SMALLEST_FRAME


def _inputs(space: Space[Any], path: Path) -> Iterator[Input]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, part in parts:
            yield from _inputs(part, (*path, key))
    elif isinstance(space, spaces.Box):
        yield Input(path, space.shape, bool(space.dtype == np.uint8 and space.high.max() == 255))
    elif isinstance(space, spaces.MultiBinary):
        yield Input(path, space.shape)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        first, end = int(np.min(space.start)), int(np.max(space.start + counts))
        yield Input(path, np.shape(counts), categories=end - first, first=first)
    else:
        raise InputError(
            f"DQN cannot read {Input(path, ()).name}, a {type(space).__name__}. Leave it out with "
            "gymnasium.wrappers.FilterObservation."
        )
