"""An agent from its checkpoint's header. Only this package's classes can be named there."""

from typing import Any

from ...datamodules.errors import require
from .agent import Agent
from .drrn import DRRN
from .gru import GRUEncoder
from .hashing import HashEncoder
from .rand import RAND
from .sac import SAC

_AGENTS = {kind.__name__: kind for kind in (SAC, DRRN, RAND)}
_ENCODERS = {kind.__name__: kind for kind in (GRUEncoder, HashEncoder)}


def rebuild(header: dict[str, Any]) -> Agent:
    shape = dict(header["shape"])
    if "encoder" in shape:
        settings = dict(shape["encoder"])
        shape["encoder"] = _known(settings.pop("kind"), _ENCODERS)(**settings)
    agent: Agent = _known(header["algorithm"], _AGENTS)(**shape)
    return agent


def _known(name: str, classes: dict[str, Any]) -> Any:
    require(
        name in classes,
        f"The checkpoint needs the class {name}, which is not stepcredit's. Build the agent in "
        "Python and load the checkpoint's state_dict into it.",
    )
    return classes[name]
