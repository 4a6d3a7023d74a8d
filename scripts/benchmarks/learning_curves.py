"""LoRA training for a given time, by us or by TRL, with the validation reward along the way."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from statistics import mean
from typing import Any

import torch
from lightning import Callback, seed_everything

from stepcredit.datamodules.generation import Prompts
from stepcredit.modules.generation import GRPO, Optimizer, Paired, Pretrained, Rollouts, Search

from .machine import now
from .reading_task import answer_reward, questions, word_f1
from .whole_step import quiet_trainer

Curve = list[dict[str, float]]

_LORA: dict[str, Any] = {"r": 16, "lora_alpha": 32, "target_modules": "all-linear"}
_PROMPTS, _SAMPLES, _OUTPUT_TOKENS, _TRAINING_ROWS = 2, 8, 12, 4000


class _Checks:
    """Validate at even intervals of training time. Validation itself is not counted."""

    def __init__(
        self, options: Namespace, minutes: float, answer: Callable[[list[Any]], list[str]]
    ) -> None:
        self.curve: Curve = []
        self._rows, self._answer = questions(options.validation_prompts, seed=0), answer
        self._count: int = options.checks
        self._interval = minutes / options.checks
        self._started = now()

    def after(self, updates: int) -> bool:
        """Whether the time is over."""
        paused = now()
        minutes = (paused - self._started) / 60
        if minutes >= (len(self.curve) + 1) * self._interval:
            outputs = self._answer([row["prompt"] for row in self._rows])
            reward = mean(map(word_f1, outputs, (row["answer"] for row in self._rows)))
            self.curve.append({"minutes": minutes, "updates": updates, "reward": reward})
            print(self.curve[-1], outputs[:3], file=sys.stderr)
            self._started += now() - paused
        return len(self.curve) == self._count


def our_curve(options: Namespace, side: str, rate: float, seed: int) -> Curve:
    torch.set_num_threads(options.threads)
    seed_everything(seed, verbose=False)
    settings: dict[str, Any] = {
        "network": Pretrained(options.model, lora=_LORA),
        "reward": answer_reward,
        "samples": _SAMPLES,
        "optimizer": Optimizer(rate, warmup_steps=0, decay="none", betas=(0.9, 0.999)),
        "search": Search(max_length=_OUTPUT_TOKENS),
    }
    model = GRPO(**settings) if side == "grpo" else Paired(rollouts=Rollouts(4, None), **settings)

    class Checking(Callback):
        def on_train_start(self, *_: Any) -> None:
            self.checks = _Checks(options, options.own_minutes, model.generate)

        def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
            trainer.should_stop = self.checks.after(trainer.global_step)

    checking, rows = Checking(), questions(_TRAINING_ROWS, seed)
    trainer = quiet_trainer(-1, checking, max_epochs=-1, gradient_clip_val=1.0)
    trainer.fit(model, Prompts(rows, rows[:1], batch_size=_PROMPTS))
    return checking.checks.curve


def trl_curve(options: Namespace, side: str, rate: float, seed: int) -> Curve:
    import datasets
    import peft
    import transformers
    import trl

    torch.set_num_threads(options.threads)
    seed_everything(seed, verbose=False)

    def answer(prompts: list[Any]) -> list[str]:
        tokenizer = trainer.processing_class
        given = tokenizer.apply_chat_template(
            prompts,
            add_generation_prompt=True,
            padding=True,
            return_tensors="pt",
            return_dict=True,
            tokenizer_kwargs={"padding_side": "left"},
        )
        ids = trainer.model.generate(**given, do_sample=False, max_new_tokens=_OUTPUT_TOKENS)
        new = ids[:, given["input_ids"].shape[1] :]
        return list(tokenizer.batch_decode(new, skip_special_tokens=True))

    class Checking(transformers.TrainerCallback):
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            self.checks = _Checks(options, options.minutes, answer)

        def on_step_end(self, args: Any, state: Any, control: Any, **__: Any) -> None:
            control.should_training_stop = self.checks.after(state.global_step)

    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        config = trl.GRPOConfig(
            folder,
            model_init_kwargs={"dtype": "float32"},
            num_generations=_SAMPLES,
            per_device_train_batch_size=_SAMPLES * _PROMPTS,
            max_completion_length=_OUTPUT_TOKENS,
            learning_rate=rate,
            lr_scheduler_type="constant",
            max_steps=sys.maxsize >> 32,
            seed=seed,
            use_cpu=True,
            # These two are on by default. The first is another precision, and the second is slower.
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        checking = Checking()
        trainer: Any = trl.GRPOTrainer(
            options.model,
            [answer_reward],
            config,
            datasets.Dataset.from_list(questions(_TRAINING_ROWS, seed)),
            callbacks=[checking],
            peft_config=peft.LoraConfig(task_type="CAUSAL_LM", **_LORA),
        )
        trainer.train()
    return checking.checks.curve
