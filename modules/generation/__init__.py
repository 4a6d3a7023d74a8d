"""Text generation. Algorithms, networks, rewards and data combine freely."""

from .apg import APG
from .base import GenerationModule
from .correction import Correction
from .decoding.rollouts import Rollouts
from .decoding.search import Search
from .mle import MLE
from .networks.protocol import Decoder, Encoded, Network
from .networks.transformer import Transformer
from .optimizer import Optimizer
from .prior import Prior
from .rewards.base import Outputs, Reward
from .rewards.bleu import SentenceBLEU

__all__ = [
    "APG",
    "MLE",
    "Correction",
    "Decoder",
    "Encoded",
    "GenerationModule",
    "Network",
    "Optimizer",
    "Outputs",
    "Prior",
    "Reward",
    "Rollouts",
    "Search",
    "SentenceBLEU",
    "Transformer",
]
