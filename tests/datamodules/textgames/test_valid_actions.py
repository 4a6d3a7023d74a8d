"""The search, against trying every template with every noun."""

import random
from itertools import permutations
from pathlib import Path

import pytest

from stepcredit.datamodules.textgames.actions.grammar import Grammar, fill
from stepcredit.datamodules.textgames.collection.game import Game
from stepcredit.datamodules.textgames.engine.action_cache import ActionCache
from stepcredit.datamodules.textgames.engine.emulator import NO_EFFECT
from stepcredit.datamodules.textgames.engine.story import find_story
from stories import WALKTHROUGH
from support import real_data

NOUNS = ("rope", "chest", "key", "door", "box", "lamp")


def effects(game, commands):
    return [game.emulator.attempt(command)[1] for command in commands]


def test_it_finds_each_effect_once_with_a_fraction_of_the_work():
    game = Game(find_story("lighthouse"), 100, check_actions=True)
    every_command = [
        fill(template, *nouns)
        for slots, templates in enumerate(Grammar(game.emulator).templates)
        for template in templates
        for nouns in permutations(NOUNS, slots)
    ]
    chooser, states = random.Random(0), 0
    for episode in range(20):
        turn = game.reset(1)
        for command in WALKTHROUGH[: episode // 2] + [None] * 15:
            expected = set(effects(game, every_command)) - {NO_EFFECT}
            assert sorted(effects(game, turn.view.valid_actions)) == sorted(expected)
            states += 1
            turn = game.step(command or chooser.choice(turn.view.valid_actions))
            if turn.is_over:
                break
    counts = game.take_counts()
    assert counts["hits"] > states / 2
    assert counts["attempts"] < states * len(every_command) / 5


def test_a_stale_list_is_counted_and_mended():
    game = Game(find_story("lighthouse"), 100, check_actions=True)
    for _ in range(9):  # past the room's first hits, which are all rechecked
        whole = game.reset(1).view.valid_actions
    (key,) = (key for key, values in game.cache.entries.items() if values == whole)
    game.cache.entries[key] = whole[1:]
    lists = [game.reset(1).view.valid_actions for _ in range(50)]
    assert (lists[0], lists[-1]) == (whole[1:], whole)
    counts = game.take_counts()
    assert (counts["rechecks"], counts["stale_hits"]) == (1, 1)


def test_a_command_that_depends_on_hidden_state_is_offered_just_when_it_works():
    # The hut looks the same before its box is found and after the box has been left outside.
    game = Game(real_data("games/balances.z5"), 100, check_actions=True)
    for _ in range(60):  # until a recheck has fallen on it
        before = game.reset(1).view
        for command in ("examine furniture", "west", "drop box", "east"):
            after = game.step(command).view
    assert before.look == after.look
    assert "examine furniture" in before.valid_actions
    assert "examine furniture" not in after.valid_actions


def test_a_button_is_offered_once_a_generator_elsewhere_runs():
    game = Game(real_data("games/ludicorp.z5"), 100, check_actions=True)
    to_fuse = "e e s s d".split()  # noqa: SIM905
    to_generator, to_gate = "u n n w s s d ne".split(), "sw u n n w s w".split()  # noqa: SIM905
    for _ in range(10):  # past the room's first hits, which are all rechecked
        game.resume(1, ["s"])
        assert "push button" not in game.step("w").view.valid_actions
    game.resume(1, [*to_fuse, "take fuse", *to_generator, "put fuse in generator", *to_gate[:-1]])
    assert "push button" in game.step("w").view.valid_actions


def test_a_thing_on_the_ground_can_be_put_on_another_in_one_move():
    game = Game(real_data("games/gold.z5"), 100, check_actions=True)
    game.reset(1)
    offered = effects(game, game.step("drop wristwatch").view.valid_actions)
    assert effects(game, ["push wristwatch to log"])[0] in set(offered) - {NO_EFFECT}


def test_a_worn_thing_can_be_put_on_furniture():
    game = Game(real_data("games/yomomma.z8"), 100, check_actions=True)
    game.resume(1, ["south", "southeast"])
    offered = effects(game, game.step("look").view.valid_actions)
    assert effects(game, ["put jacket on chair"])[0] in set(offered) - {NO_EFFECT}


@pytest.mark.parametrize(
    ("name", "steps"), [("zork1", 25), ("pentari", 12), ("inhumane", 30), ("zork2", 27)]
)
def test_a_walkthroughs_effects_are_offered(name, steps):
    game = Game(real_data(f"games/{name}.z5"), 100, check_actions=True)
    turn = game.reset(game.emulator.frotz.bindings["seed"])
    for command in game.emulator.frotz.get_walkthrough()[:steps]:
        if " AND " not in command:  # no template of Jericho's takes a list of objects
            offered = effects(game, turn.view.valid_actions)
            assert effects(game, [command])[0] in [NO_EFFECT, *offered]
        turn = game.step(command)
    assert turn.score > 0 or name in ("inhumane", "zork2")


def test_the_code_links_a_puzzles_objects_by_their_action():
    game = Game(real_data("games/zork1.z5"), 9, check_actions=False)
    game.reset(1)
    emulator = game.emulator
    (candles,), (match,), (garlic,) = map(emulator.tree.named_by.get, ("candle", "match", "garlic"))
    emulator.attempt("turn on mailbox")
    assert emulator.attempted_action() in emulator.references.links[candles][match]
    assert garlic not in emulator.references.links[candles]


def test_a_story_without_bindings_gets_its_own_grammar():
    templates = Grammar(Game(find_story("lighthouse"), 9, check_actions=False).emulator).templates
    assert sorted(templates[2]) == ["put OBJ in OBJ", "unlock OBJ with OBJ"]


def test_runs_add_to_one_file_and_a_damaged_one_is_replaced():
    path = Path("findings.json")
    path.write_text('[1, [7], [["cut')
    for value in "ba":
        cache = ActionCache()
        cache.add(-7, [value])
        cache.add_to(path)
    cache = ActionCache()
    cache.read(path)
    assert cache.entries == {-7: ("a", "b")}
