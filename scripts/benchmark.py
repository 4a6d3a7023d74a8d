"""Time the product and its baselines in turn. Run it on an otherwise idle machine.

The last line of output is JSON; each of its `ratios` is a baseline's time over ours.
"""

import argparse
import json
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_CONFIG_HELP = "the config whose data to use (default: the checkpoint's run, or else Multi30k)"


class _Help(argparse.HelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str:
        shows_default = action.default not in (None, argparse.SUPPRESS)
        return f"{action.help} (default: %(default)s)" if shows_default else str(action.help)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    benchmarks = parser.add_subparsers(dest="benchmark", required=True)

    def benchmark(name: str, summary: str) -> Callable[..., object]:
        settings: dict[str, Any] = {"formatter_class": _Help, "allow_abbrev": False}
        return benchmarks.add_parser(name, help=summary, **settings).add_argument

    add = benchmark("rollouts", "APG's rollouts, against two libraries")
    add("--checkpoint", help="a Transformer for translation (default: train the quickstart's)")
    add("--config", help=_CONFIG_HELP)
    add("--batches", type=int, default=8, help="the batches to time")
    add("--batch_tokens", type=int, default=288, help="the tokens in a batch")
    add("--count", type=int, default=5, help="K, the rollouts per prefix")
    add("--top_n", type=int, default=10, help="N, the tokens drawn from")
    add("--threads", type=int, help="the threads of every side (default: PyTorch's)")
    add("--t5", default="google-t5/t5-small", help="the pretrained model's name or folder")
    add("--t5_batches", type=int, default=1, help="the batches to time with it; 0 leaves it out")

    add = benchmark("language_models", "a GRPO update against TRL's, and APG's rollouts")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="its name or folder")
    ratios = ["trl_short", "trl_long", "generate", "llama_cpp"]
    add("--ratios", nargs="+", default=ratios, choices=ratios, help="the races to run")
    add("--prompts", type=int, default=2, help="the prompts in a batch")
    add("--prompt_tokens", type=int, nargs=2, default=[60, 280], help="in short and long prompts")
    add("--output_tokens", type=int, default=32, help="the most tokens in an output")
    add("--updates", type=int, default=2, help="the updates to time, after one to warm up")
    add("--count", type=int, default=5, help="K, the rollouts per prefix")
    add("--top_n", type=int, default=10, help="N, the tokens that rollouts draw from")
    add("--threads", type=int, help="the threads of every side (default: PyTorch's)")
    add("--device", default="cpu", choices=["cpu", "cuda"], help="where every side runs")
    add("--dtype", default="float32", choices=["float32", "bfloat16"], help="of the weights")

    add = benchmark("estimators", "the paired estimator's noise and time, against two others")
    add("--checkpoint", required=True, help="a checkpoint, or a pretrained model's name")
    add("--config", help=_CONFIG_HELP)
    add("--reward", help="a function, classifier or class (default: the task's metric)")
    add("--batches", type=int, default=16, help="the batches to measure")
    add("--batch_tokens", type=int, default=400, help="the tokens in a batch; 0 keeps the config's")
    add("--max_length", type=int, help="the most tokens in an output")
    add("--counts", type=int, nargs="+", default=[2, 3, 5], help="values of K")
    add("--groups", type=int, nargs="+", default=[2, 4, 8], help="sizes of the group")
    add("--top_n", type=int, default=10, help="N, the tokens drawn from; 0 is all")

    add = benchmark("time_to_reward", "training until TRL's GRPO is matched, on a checkable task")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a chat model")
    add("--minutes", type=float, default=30, help="how long TRL trains")
    add("--own_minutes", type=float, default=6, help="how long each of our algorithms trains")
    add("--checks", type=int, default=4, help="the validations in a run")
    add("--validation_prompts", type=int, default=100, help="the prompts in a validation")
    add("--rates", type=float, nargs="+", default=[1e-4, 3e-4], help="learning rates to try")
    add("--seeds", type=int, default=3, help="how many runs each side makes")
    add("--threads", type=int, default=1, help="the threads of every side")
    add("--output", default="runs/time_to_reward", help="keeps finished runs, and their picture")

    add = benchmark("long_outputs", "how a step's time grows with the length, for APG and GRPO")
    add("--lengths", type=int, nargs="+", default=[32, 512], help="tokens in an output")
    add("--steps", type=int, default=2, help="the steps to time")

    add = benchmark("rewards", "CIDEr or ROUGE-L, against its library")
    add("--checkpoint", required=True, help="a model for captioning or summarization")
    add("--config", help=_CONFIG_HELP)
    add("--batches", type=int, default=4, help="the batches to time")

    add = benchmark("long_targets", "a step at CNN/Daily Mail's sizes")
    add("--strides", type=int, nargs="+", default=[1], help="tokens between rollouts")
    add("--steps", type=int, default=1, help="the steps to time")

    add = benchmark("scaling", "a step's time and memory, by K and length")
    add("--counts", type=int, nargs="+", default=[1, 5, 10], help="values of K")
    add("--lengths", type=int, nargs="+", default=[10, 20, 40], help="tokens in a target")
    add("--steps", type=int, default=2, help="the steps to time")

    add = benchmark("precision", "rollouts in bfloat16, against float32")
    add("--checkpoint", required=True, help="a Transformer for translation")
    add("--config", help=_CONFIG_HELP)
    add("--batches", type=int, default=8, help="the batches to time")
    add("--batch_tokens", type=int, default=288, help="the tokens in a batch")

    add = benchmark("corpus", "the time and memory to prepare a large corpus")
    add("--repeats", type=int, nargs="+", default=[1, 10, 156], help="copies; 156 is WMT14's size")

    add = benchmark("textgames", "valid actions, and SAC's update")
    games = ["zork1", "zork3", "detective", "pentari", "ludicorp"]
    add("--games", nargs="+", default=games, help="names or files; updates are timed on the first")
    add("--steps", type=int, default=500, help="the steps of training, after the warm-up")
    add("--samples", type=int, default=100, help="the states that stock Jericho searches")
    add("--walkthrough_steps", type=int, help="the steps to check in each game (default: all)")
    add("--walkthrough_samples", type=int, default=20, help="those that stock Jericho searches")
    add("--slow_games", nargs="*", default=["gold", "yomomma"], help="games with slow searches")
    add("--slow_steps", type=int, default=90, help="their steps of training, after 10 of warm-up")
    add("--slow_samples", type=int, default=10, help="their states that stock Jericho searches")
    add("--updates", type=int, default=20, help="the updates to time")

    add = benchmark("action_sources", "the walkthrough steps that each source offers")
    games = ["balances", "pentari", "zork1", "zork3"]
    add("--games", nargs="+", default=games, help="names or story files")
    add("--walkthrough_steps", type=int, default=50, help="the steps to check in each game")
    add("--language_model", default="google/flan-t5-base", help="its name or folder")

    add = benchmark("driving", "DQN, against Stable-Baselines3's")
    add("--track", default="Suzuka", help="the unseen circuit to finish")
    add("--seeds", type=int, default=3, help="how many runs to a first lap each side makes")
    add("--max_updates", type=int, default=20_000, help="the updates after which a run gives up")
    add("--updates", type=int, default=1000, help="the updates to time")
    rows = [100_000, 1_000_000]
    add("--replay_rows", type=int, nargs="+", default=rows, help="the sizes of buffer to time")

    add = benchmark("environments", "DQN on outside environments, against Stable-Baselines3's")
    tasks = ["cartpole", "highway"]
    add("--tasks", nargs="+", choices=tasks, default=tasks, help="the configs in driving/ to run")
    add("--seeds", type=int, default=3, help="how many runs each side makes")
    add("--steps", type=int, help="the steps after which a run gives up (default: as published)")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()

    peers = {"rollouts": ["ctranslate2"], "driving": ["stable_baselines3"]}
    peers["environments"] = ["stable_baselines3", "highway_env"]
    peers["time_to_reward"] = ["trl"]
    needed = ["stepcredit", *peers.get(options.benchmark, [])]
    if not all(map(find_spec, needed)):
        parser.exit(2, 'error: install the benchmark\'s peers first: pip install ".[benchmark]"\n')

    from stepcredit.datamodules import InputError
    from stepcredit.datamodules.common.imports import import_lightning

    import_lightning()
    try:
        print(json.dumps(import_module(f"benchmarks.{options.benchmark}").run(options)))
    except InputError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
