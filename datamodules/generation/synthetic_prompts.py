"""Synthetic prompts, for trying a reward without any data."""

import random
from itertools import product
from typing import Any

from ..common.errors import require, require_positive
from .prompts import Prompts

WORDS = {
    "person": "baker sailor teacher pilot mayor doctor farmer singer painter student",
    "deed": "found painted sold repaired lost carried bought cleaned",
    "thing": "boat gate clock ticket map lamp bicycle piano letter basket",
    "place": "Paris Lisbon Cairo Oslo Lima Tokyo Dublin Nairobi Sydney Boston",
}


class SyntheticPrompts(Prompts):
    """Prompts about who did what and where. No two are alike, and the splits share none.

    Args:
        template: The prompt. `{sentence}` in it becomes one such as "The baker sold a lamp in
            Oslo", whose words reach the reward as the columns `person`, `deed`, `thing`, `place`.
        train_prompts: The size of the training set.
        held_out_prompts: The size of the validation set, and of the test set.
        name: What reports call this data.
    """

    def __init__(
        self,
        template: str = "{sentence}, and",
        train_prompts: int = 2000,
        held_out_prompts: int = 64,
        name: str = "synthetic prompts",
        **kwargs: Any,
    ) -> None:
        require_positive(train_prompts=train_prompts, held_out_prompts=held_out_prompts)
        require("{sentence}" in template, "template must hold {sentence}.")
        choices = list(product(*map(str.split, WORDS.values())))
        size = train_prompts + 2 * held_out_prompts
        require(size <= len(choices), f"There are only {len(choices):,} synthetic prompts.")
        random.Random(0).shuffle(choices)
        rows = [
            dict(zip(WORDS, words, strict=True))
            | {"prompt": template.replace("{sentence}", "The {} {} a {} in {}".format(*words))}
            for words in choices[:size]
        ]
        validation, test = rows[:held_out_prompts], rows[held_out_prompts : 2 * held_out_prompts]
        train = rows[2 * held_out_prompts :]
        super().__init__(train=train, validation=validation, test=test, name=name, **kwargs)
