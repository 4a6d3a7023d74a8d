"""Small real objects for tests."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from stepcredit.datamodules.generation import Batch, Sequences, Vocabulary
from stepcredit.modules.generation import Encoded, Network, Rollouts, Transformer

CHECKOUT = Path(__file__).parent.parent
REAL_DATA = os.environ.get("STEPCREDIT_DATA")
END = Vocabulary.end

needs_newer_torch = pytest.mark.skipif(
    torch.__version__ < "2.7", reason="PyTorch 2.6 falls short here: see docs/install.md"
)

if find_spec("pycocoevalcap"):  # scripts/check-gpu runs its tests without it
    from stepcredit.modules.metrics.java import has_java

    needs_java = pytest.mark.skipif(not has_java(), reason="needs Java")


def real_data(name):
    if not REAL_DATA or not (Path(REAL_DATA) / name).exists():
        pytest.skip(f"needs {name} under STEPCREDIT_DATA")
    return (Path(REAL_DATA) / name).resolve()


class Letters(Vocabulary):
    """The four reserved tokens, then the words a, b, c..."""

    def __init__(self, size):
        self.size = size
        self.model = b"letters"

    def __len__(self):
        return self.size

    def pieces(self):
        return ["<pad>", "<unk>", "<s>", "</s>", *self.decode([t] for t in range(4, self.size))]

    def encode(self, texts):
        return [[*(ord(word) - ord("a") + 4 for word in text.split()), END] for text in texts]

    def decode(self, sequences, copied=()):
        return [" ".join(chr(ord("a") + t - 4) for t in ids if t > END) for ids in sequences]


def random_transformer(size=12, seed=0, **shape):
    """Random biases and norms too, so that a decoder that forgets one fails."""
    torch.manual_seed(seed)
    shape = {"width": 24, "heads": 3, "feed_forward": 40, "decoder_layers": 2} | shape
    network = Transformer(encoder_layers=1, **shape)
    network.bind(Letters(size))
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter.add_(0.3 * torch.randn_like(parameter))
        network.embedding.weight.mul_(0.5)
    return network.eval()


class Fixed(Network):
    """Whatever it reads, it gives the same logits [T, V]."""

    shape = decoder = decoding_bytes = None

    def __init__(self, logits):
        super().__init__()
        self.logits, self.vocabulary = logits, Letters(logits.shape[1])

    def encode(self, source):
        return Encoded(torch.zeros(1, 1, 1), torch.ones(1, 1, dtype=torch.bool))

    def score(self, encoded, target):
        return self.logits[: target.shape[1]].expand(len(target), -1, -1)


def drawing(samples, greedy=None, **settings):
    """`Rollouts` whose samples are given. With a top_n of 1 they are `greedy`."""

    class Given(Rollouts):
        def sample(self, *_, **__):
            return Sequences.pad(greedy if self.top_n == 1 else samples)

        def continue_prefixes(self, *_):
            return None

    return Given(**settings)


def batch_of(source=None, target=None, references=((),)):
    rows = len(references)
    return Batch(list(range(rows)), source, target, references, ["a b"] * rows, [[]] * rows)


def sources():
    return Sequences.pad([[4, 5, END], [5, 5, 4, 5, 4, 4, END], [5, END]])


def next_logits(network, source, prefix):
    """By a full forward pass on one unpadded source."""
    with torch.no_grad():
        encoded = network.encode(Sequences.pad([source]))
        return network.score(encoded, torch.tensor([[*prefix, 0]]))[0, -1]


def enumerate_outputs(network, source, prefix, limit, top_n):
    """Every completion of a prefix under the top-N policy, with its probability."""
    if len(prefix) == limit or prefix[-1:] == [END]:
        return [(prefix, 1.0)]
    logits, ids = next_logits(network, source, prefix).topk(top_n)
    return [
        (output, first * rest)
        for token, first in zip(ids.tolist(), logits.softmax(0).tolist(), strict=True)
        for output, rest in enumerate_outputs(network, source, [*prefix, token], limit, top_n)
    ]
