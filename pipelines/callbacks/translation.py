"""BLEU, chrF and sample translations."""

import hashlib
import json
import logging
from typing import Any, cast

import torch.distributed
from lightning import Callback, LightningModule, Trainer

from ...datamodules.files.cache import write_atomically
from ...datamodules.generation import Batch
from ...modules.bleu_settings import require_language, sacrebleu_for
from ...modules.generation import GenerationModule
from ..metrics import METRICS, corpus_score
from .destination import folder_of, is_dry_run
from .samples import log_table

log = logging.getLogger(__name__)


class TranslationMetrics(Callback):
    """Log corpus BLEU and chrF with sample outputs, and write out what was translated.

    Args:
        samples: How many translations to show in the logger at each evaluation.
    """

    def __init__(self, samples: int = 8) -> None:
        self.samples = samples
        self.evaluation_details: dict[str, Any] = {}
        self._hypotheses: dict[int, str] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "predict":
            data = cast(GenerationModule, pl_module).data
            examples = data.held_out("test" if stage == "test" else "validation")
            references = (text for example in examples for text in example.references)
            require_language(data.target_language, references, "data.target_language")
            sacrebleu_for(data.target_language)  # fails now, not after an epoch

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        *_: Any,
        **__: Any,
    ) -> None:
        self._hypotheses.update(zip(batch.ids, outputs["hypotheses"], strict=True))

    on_test_batch_end = on_predict_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._evaluate(trainer, cast(GenerationModule, pl_module), "validation", "val")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._evaluate(trainer, cast(GenerationModule, pl_module), "test", "test")

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        hypotheses = self._gather()
        if trainer.is_global_zero:
            path = folder_of(trainer).predictions
            write_atomically(path, "".join(f"{text}\n" for text in hypotheses.values()))
            log.info(f"Wrote {len(hypotheses):,} lines to {path}")

    def _gather(self) -> dict[int, str]:
        """Every rank's outputs in the corpus's order. Keyed by id, padding's repeats drop out."""
        own, self._hypotheses = self._hypotheses, {}
        parts = [own]
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            parts *= torch.distributed.get_world_size()
            torch.distributed.all_gather_object(parts, own)
        return dict(sorted(item for part in parts for item in part.items()))

    def _evaluate(self, trainer: Trainer, module: GenerationModule, split: str, key: str) -> None:
        outputs = self._gather()
        hypotheses = list(outputs.values())
        examples = [module.data.held_out(split)[index] for index in outputs]
        references = [example.references for example in examples]
        signatures = {}
        for name in METRICS:
            score = corpus_score(name, hypotheses, references, module.data.target_language)
            signatures[name] = score.signature
            # Every rank has the same value; the maximum keeps it exact.
            module.log(
                f"{key}/{name}", score.value, name == "bleu", sync_dist=True, reduce_fx="max"
            )
        search = module.search
        self.evaluation_details = {
            "signatures": signatures,
            "beam_size": search.beam_size if split == "test" else search.validation_beam_size,
            "examples": len(examples),
            "examples_sha256": hashlib.sha256(json.dumps(examples).encode()).hexdigest(),
        }
        if not trainer.is_global_zero or is_dry_run(trainer):
            return

        pairs = list(zip(examples, hypotheses, strict=True))
        rows = [[e.source, " / ".join(e.references), text] for e, text in pairs[: self.samples]]
        columns = [f"source ({module.data.description})", "references", "output"]
        log_table(trainer, f"{key}/samples", columns, rows)
        if trainer.state.fn != "fit":
            records = (e._asdict() | {"hypothesis": text} for e, text in pairs)
            lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
            write_atomically(folder_of(trainer).outputs(split), lines)
