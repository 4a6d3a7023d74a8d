"""Time the product and its baselines in turn. Run it on an otherwise idle machine.

The last line of output is JSON; each of its `ratios` is a baseline's time over ours.
"""

import argparse
import json
from importlib.util import find_spec


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    benchmarks = parser.add_subparsers(dest="benchmark", required=True)
    rollouts = benchmarks.add_parser("rollouts", help="APG's rollouts, against two libraries")
    rollouts.add_argument(
        "--checkpoint", help="a trained Transformer (default: train the quickstart's, once)"
    )
    rollouts.add_argument(
        "--config",
        help="whose data to use (default: the checkpoint's run, or else translation/multi30k_mle)",
    )
    rollouts.add_argument("--batches", type=int, default=8)
    rollouts.add_argument("--batch_tokens", type=int, default=288, help="about 16 sentences")
    rollouts.add_argument("--count", type=int, default=5, help="K, the rollouts per prefix")
    rollouts.add_argument("--top_n", type=int, default=10, help="N, the tokens drawn from")
    rollouts.add_argument("--threads", type=int, help="on every side (default: PyTorch's)")
    options = parser.parse_args()

    if not all(map(find_spec, ("stepcredit", "ctranslate2"))):
        parser.exit(2, 'error: install the benchmark\'s peers first: pip install ".[benchmark]"\n')

    from benchmarks.rollouts import run
    from stepcredit.datamodules import InputError

    try:
        print(json.dumps(run(options)))
    except InputError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
