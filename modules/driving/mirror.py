"""A car's policy that consults its mirror image too."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...datamodules.driving.collection.collector import Policy
from ...datamodules.driving.collection.spec import EnvSpec
from ...datamodules.driving.race.game import ACTIONS
from ...datamodules.driving.race.sensors import Observations, Sensors

_MIRRORED_ACTIONS = [ACTIONS.index(keys._replace(steer=-keys.steer)) for keys in ACTIONS]


@dataclass(frozen=True)
class MirrorAverage:
    """The true Q-values are the same with left and right swapped, but a network's errors are not.

    So the mean of both views is more exact than either.
    """

    policy: Policy
    sensors: Sensors
    spec: EnvSpec

    def __call__(self, observations: Any) -> NDArray[np.floating]:
        arrays, is_batch = self.spec.encode(observations)
        seen = Observations._make(arrays)
        q = (self.policy(seen) + self.policy(self.sensors.mirror(seen))[:, _MIRRORED_ACTIONS]) / 2
        return q if is_batch else q[0]
