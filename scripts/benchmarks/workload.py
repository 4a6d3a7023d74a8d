"""Batches of samples from a trained model, which every side of a benchmark is given alike."""

import random
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch import Tensor
from tqdm import tqdm

from stepcredit.datamodules.generation import Batch, Corpus, GenerationData, Sequences
from stepcredit.modules.generation import Decoder, Network, Rollouts
from stepcredit.modules.generation.decoding.rules import Rules
from stepcredit.pipelines.settings.config_files import find_config, read_config

from .machine import matmul_rates, now

Engine = Callable[[Any, Sequences, Tensor, Rollouts], Any]  # source, samples, limits


class Workload(NamedTuple):
    batch: Batch
    samples: Sequences
    limits: Tensor

    def time(self, engine: Engine, rollouts: Rollouts) -> tuple[float, Sequences]:
        started = now()
        rows = engine(self.batch.source, self.samples, self.limits, rollouts)
        seconds = now() - started
        return seconds, rows if isinstance(rows, Sequences) else Sequences.pad(rows)


def draw_workloads(
    network: Network, rules: Rules, batches: Iterable[Batch], rollouts: Rollouts
) -> list[Workload]:
    workloads = []
    for batch in batches:
        limits = rules.limits(batch.source)
        samples = rollouts.sample(network, network.encode(batch.source), limits)
        workloads.append(Workload(batch, samples, limits))
    return workloads


def own_engines(network: Network) -> dict[str, Engine]:
    def engine(coupled: bool) -> Engine:
        return lambda source, samples, limits, rollouts: replace(
            rollouts, coupled=coupled
        ).continue_prefixes(network, network.encode(source), samples, limits)

    return {"coupled": engine(True), "independent": engine(False)}


def race(
    network: Network,
    peers: dict[str, Engine],
    workloads: list[Workload],
    rollouts: Rollouts,
    flops_per_prefix: int,
    observe: Callable[[str, Workload, Sequences], None] = lambda *_: None,
) -> dict[str, Any]:
    """Time our rollouts, coupled and independent, and each peer's, in turn on every batch."""
    own, weight = own_engines(network), next(network.parameters())
    engines = own | peers
    short = workloads[0]._replace(limits=workloads[0].limits.clamp(max=2))
    short = short._replace(
        samples=Sequences(short.samples.tokens[:, :1], short.limits.clamp(max=1))
    )
    for engine in engines.values():
        short.time(engine, rollouts)  # warm-up

    seconds, tokens, count = dict.fromkeys(engines, 0.0), dict.fromkeys(engines, 0), 0
    prefixes: Counter[str] = Counter()
    rates, place = [], Decoder.place
    for work in tqdm(workloads, "Timing", unit=" batches"):
        rates.append(matmul_rates(weight.device.type, weight.dtype))
        count += int(work.samples.lengths.sum()) * rollouts.count
        for name, engine in engines.items():
            with mock.patch.object(Decoder, "place", autospec=True, side_effect=place) as placed:
                elapsed, rows = work.time(engine, rollouts)
            seconds[name] += elapsed
            tokens[name] += int(rows.lengths.sum())
            prefixes[name] += sum(len(call.args[1]) for call in placed.call_args_list)
            observe(name, work, rows)
    rate = {by: float(torch.tensor([each[by] for each in rates]).median()) for by in rates[0]}
    done = {name: prefixes[name] * flops_per_prefix / seconds[name] for name in own}
    return {
        "sources_per_batch": sum(len(work.limits) for work in workloads) / len(workloads),
        "rollouts_per_batch": count / len(workloads),
        "seconds_per_batch": {name: total / len(workloads) for name, total in seconds.items()},
        "prefixes_per_batch": {name: prefixes[name] / len(workloads) for name in own},
        # Equal means show that every side does the same work.
        "mean_length": {name: total / count for name, total in tokens.items()},
        "matmul_gflops": rate["pytorch"] / 1e9,
        "matmul_share": {name: flops / rate["pytorch"] for name, flops in done.items()},
        # On some processors our own product is the faster one, and so the harder measure.
        "best_matmul_gflops": max(rate.values()) / 1e9,
        "best_matmul_share": {name: flops / max(rate.values()) for name, flops in done.items()},
        "ratios_independent": {name: seconds[name] / seconds["independent"] for name in peers},
        "ratios": {name: seconds[name] / seconds["coupled"] for name in peers},
    }


def data_of(checkpoint: str, config: str | None) -> GenerationData:
    import jsonargparse

    of_run = Path(checkpoint).resolve().parent.parent / "config.yaml"
    name = config or (str(of_run) if of_run.exists() else "translation/multi30k_mle")
    parser = jsonargparse.ArgumentParser()
    parser.add_subclass_arguments(GenerationData, "data")
    parsed = parser.parse_object({"data": read_config(find_config(name))["data"]})
    data: GenerationData = parser.instantiate_classes(parsed).data
    return data


def random_corpus(
    folder: Path, pairs: int, words: int, source_length: int, target_length: int
) -> Corpus:
    """Each target is drawn from its source's words."""
    draw, known = random.Random(0), [f"w{number}" for number in range(words)]
    sources = [draw.choices(known, k=source_length) for _ in range(pairs)]
    targets = [draw.choices(source, k=target_length) for source in sources]
    for name, texts in (("sources", sources), ("targets", targets)):
        (folder / name).write_text("".join(" ".join(text) + "\n" for text in texts))
    return Corpus(str(folder / "sources"), str(folder / "targets"))
