from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch

from stepcredit.datamodules.textgames import GoExplore, View
from stepcredit.datamodules.textgames.collection.experience import Transition
from stepcredit.datamodules.textgames.collection.game import Game
from stepcredit.datamodules.textgames.collection.pool import GamePool
from stepcredit.datamodules.textgames.collection.self_imitation import BestEpisodes
from stepcredit.datamodules.textgames.engine.story import find_story
from stepcredit.datamodules.textgames.engine.trajectory import (
    ReplayResult,
    TrajectoryStep,
    reward_ids_of,
)
from stepcredit.datamodules.textgames.engine.turn import SearchMode, Turn
from stepcredit.datamodules.textgames.exploration.archive import Archive, weighted_order
from stepcredit.datamodules.textgames.exploration.go_explore import Explorer
from stepcredit.datamodules.textgames.exploration.novelty import Novelty
from stepcredit.datamodules.textgames.exploration.routes import beats, replace_no_op, shorten
from stepcredit.datamodules.textgames.exploration.visit_counts import (
    NO_FACTS,
    VisitCounts,
    facts_of,
)
from stepcredit.modules.textgames.losses import imitation_loss
from stories import DIVISION_BY_ZERO, WALKTHROUGH, broken_story
from support import real_data

LIGHTHOUSE = find_story("lighthouse")


def view(observation="", look="Hall", inventory="", action="", score=0):
    return View(observation, look, inventory, action, ("north",), score)


def turn(place=1, reward=0, **fields):
    seen = view(**fields)
    return Turn(seen, seen.score, reward, place=place)


def episode(score, name):
    return [Transition(view(), score, view(name, score=score), False)]


def trajectory_of(game, commands, seed=1):
    after, trajectory = game.reset(seed), []
    for command in commands:
        before, after = after, game.step(command)
        trajectory.append(TrajectoryStep.of(before, after))
    return tuple(trajectory)


def moves(*reward_ids):
    return tuple(TrajectoryStep("wait", 0, 0, 0, reward_id) for reward_id in reward_ids)


def test_the_novelty_bonus_falls_with_the_root_of_the_count():
    novelty, (often,), (once,) = Novelty(2.0), episode(0, "Dropped."), episode(0, "A cave")
    novelty.count([often] * 16 + [once])
    assert (novelty.bonus(often), novelty.bonus(once)) == (0.5, 2.0)


def test_the_best_episodes_are_the_highest_then_the_newest():
    best, generator = BestEpisodes(2), np.random.default_rng(0)
    best.add(episode(0, "nothing"))
    assert best.sample(4, generator) == []
    for score, name in [(9, "high"), (5, "old"), (5, "new"), (1, "low")]:
        best.add(episode(score, name))
    restored = BestEpisodes(2)
    restored.unpack(best.pack())
    assert set(restored.sample(50, generator)) == {*episode(9, "high"), *episode(5, "new")}


def test_the_imitation_loss_is_the_cross_entropy_of_what_was_done():
    logs = torch.tensor([[0.5, 0.5], [0.875, 0.125]]).log()
    assert imitation_loss(logs, torch.tensor([0, 1])) == pytest.approx(np.log(4))


def test_a_draw_follows_its_weights():
    generator = np.random.default_rng(0)
    firsts = [weighted_order([1, 3, 0], generator)[0] for _ in range(4000)]
    assert np.bincount(firsts, minlength=3) / 4000 == pytest.approx([0.25, 0.75, 0], abs=0.025)


def test_gains_have_no_order_and_a_loss_undoes_one():
    assert reward_ids_of(moves(7, 0, 3)) == reward_ids_of(moves(3, 7)) == (3, 7)
    assert reward_ids_of(moves(7, -7, 7, -2)) == (-2, 7)


def test_a_room_belongs_to_the_shortest_way_until_that_proves_lucky():
    archive, visits, generator = Archive(100), VisitCounts(), np.random.default_rng(0)
    assert archive.add(turn(), moves(0, 0, 0))
    assert not archive.add(turn(), moves(0))
    assert not archive.add(turn(), moves(0, 0))
    cell = archive.choose_promising(visits, generator)
    assert (len(archive), len(cell.trajectory)) == (1, 1)
    for _ in range(3):
        archive.note_return(cell, has_arrived=False, steps_on_track=1)
    assert archive.choose_promising(visits, generator) is None


def test_a_longer_way_wins_over_one_whose_step_has_often_failed():
    def way(*commands):
        return tuple(TrajectoryStep(c, 0, 0, 0, 0, place) for place, c in enumerate(commands))

    archive, generator = Archive(100), np.random.default_rng(0)
    lucky, sure = way("down", "bribe troll", "east"), way("down", "stab troll", "east", "east")
    archive.add(turn(), lucky)
    cell = archive.choose_rare(generator)
    for _ in range(3):
        archive.note_return(cell, has_arrived=False, steps_on_track=2)
    assert (archive.reliability.of(lucky), archive.reliability.of(sure)) == (0.5, 1)
    archive.add(turn(), lucky)
    archive.add(turn(), sure)
    assert archive.choose_rare(generator).trajectory == sure


def test_a_high_score_is_preferred_unless_it_has_used_up_the_moves():
    archive, visits, generator = Archive(100), VisitCounts(), np.random.default_rng(0)
    for score, length in [(0, 1), (29, 5), (30, 90)]:
        archive.add(turn(score=score), moves(*[0] * length))
    scores = [archive.choose_promising(visits, generator).score for _ in range(600)]
    assert scores.count(29) > scores.count(30) > 0


def test_what_was_seen_once_is_returned_to_first():
    archive, generator = Archive(100), np.random.default_rng(0)
    for _ in range(200):
        archive.add(turn(observation="Dropped"), moves(0))
    archive.add(turn(observation="The furnace sparks"), moves(0, 0))
    assert [len(archive.choose_rare(generator).trajectory) for _ in range(3)] == [2, 2, 2]


def test_an_archive_with_a_level_for_each_set_of_rewards_keeps_each_features_best_cell():
    def cell(way, worth):
        return {"way": way, "room": 9, "worth": worth, "returns": 1, "failures": 0}

    def level(cells):
        return {"score": 5, "is_surpassed": False, "chosen": 2, "cells": cells}

    archive = Archive(100)
    archive.unpack(
        {
            "levels": [[[7], level([[1, 0], [2, 0]])], [[8], level([[2, 1], [3, 1]])]],
            "cells": [cell([0], 10.0), cell([0, 1], 20.0)],
            "moves": [["north", 9, 0, 0, 7], ["pray", 9, 0, 0, 8]],
            "heard": [1, 2, 3],
        }
    )
    (stored,) = archive.pack()["levels"]
    assert stored[1] == {"score": 5, "chosen": 4, "cells": [(1, 0), (2, 1), (3, 1)]}
    chosen = archive.choose_promising(VisitCounts(), np.random.default_rng(0))
    assert [step.command for step in chosen.trajectory] == ["north", "pray"]


def test_commands_that_lose_things_fade_but_each_is_tried_once():
    visits, carrying = VisitCounts(), turn(inventory="a lamp and a key")
    for command in ["drop key", *["drop lamp"] * 9]:
        visits.learn(carrying, NO_FACTS, turn(inventory="a key", action=command), False)
    visits.learn(carrying, NO_FACTS, turn(inventory="a lamp and a key", action="pray"), True)
    commands = ["drop key", "pray", "drop coal"]
    tried, useful, untried = visits.action_weights(commands, 1, NO_FACTS)
    assert untried > useful > 10 * tried


def test_a_new_thing_makes_a_place_new_and_worth_a_search():
    visits, lamp, rope = VisitCounts(), turn(inventory="a lamp"), turn(inventory="a lamp\na rope")
    for _ in range(8):
        visits.note_visit(1, facts_of(lamp.view, ()))
    known, new = (visits.place_weight(1, facts_of(t.view, ())) for t in (lamp, rope))
    assert new == pytest.approx(3 * known)
    states = [(lamp, ()), (rope, ()), (rope, moves(7))]
    firsts = [visits.is_first_search(t, facts_of(t.view, way)) for t, way in states for _ in "ab"]
    assert firsts == [True, False] * 3


@pytest.mark.parametrize("keep_inventory", [False, True])
def test_detours_are_cut(keep_inventory):
    game = Game(LIGHTHOUSE, 100, check_actions=False)
    trajectory = trajectory_of(game, ["take rope", "north", "south", "wait", *WALKTHROUGH[:3]])
    short = shorten(game.replay, trajectory, [1, 2], (), keep_inventory)
    assert [move.command for move in short] == ["take rope"] * keep_inventory + WALKTHROUGH[:3]


def test_a_detour_is_cut_although_that_changes_the_luck():
    def replay(seed, trajectory):
        has_won = "stab" in [step.command for step in trajectory] and (seed + len(trajectory)) % 2
        return ReplayResult([], 10 * has_won, "", "")

    commands = ["sing", "stab", "sing", "east"]
    trajectory = tuple(TrajectoryStep(command, 0, 0, 0, 0) for command in commands)
    short = shorten(replay, trajectory, range(24), (), keep_inventory=False)
    assert [step.command for step in short] == ["stab", "east"]


@pytest.mark.parametrize(
    ("scores", "is_better", "tries"), [([10, 10, 10, 0], True, 4), ([0, 0, 10, 10], False, 2)]
)
def test_a_trial_ends_once_it_is_lost(scores, is_better, tries):
    tried = []

    def replay(seed, trajectory):
        tried.append(seed)
        return ReplayResult([], scores[seed], "", "")

    assert (beats(replay, (), range(4), 6, 10), len(tried)) == (is_better, tries)


def test_a_command_that_only_lets_a_turn_pass_gives_way_to_a_harmless_offered_one():
    game = Game(LIGHTHOUSE, 100, check_actions=False)
    commands = ["sing", *WALKTHROUGH]
    score = game.replay(1, trajectory_of(game, commands)).score
    replay = partial(game.replay, 1)
    assert replace_no_op(replay, commands, 0, ["north", "take rope"], score) == "take rope"
    assert replace_no_op(replay, commands, 1, ["take rope"], score) == WALKTHROUGH[0]
    assert game.observe(SearchMode.NONE).view.previous_action == "sing"


def test_a_quick_list_gains_a_command_of_the_route_that_it_lacked():
    game = Game(LIGHTHOUSE, 100, check_actions=True)
    game.replay(1, trajectory_of(Game(LIGHTHOUSE, 100, check_actions=False), WALKTHROUGH[:5]))
    before = game.observe(SearchMode.QUICK).view.valid_actions
    assert [game.equivalent(c, before) for c in ("sing", WALKTHROUGH[5])] == [
        "sing",
        WALKTHROUGH[5],
    ]
    after = game.observe(SearchMode.QUICK).view.valid_actions
    assert ("wait" in before, set(after) - set(before)) == (True, {WALKTHROUGH[5]})


def test_a_route_is_shown_with_waiting_to_the_episodes_end():
    with closing(GamePool(LIGHTHOUSE, 1, 6, True, 120)) as pool:
        best = BestEpisodes(1)
        demonstrator = Explorer(GoExplore(), pool, best, np.random.default_rng(0)).demonstrator
        demonstrator.route = trajectory_of(
            Game(LIGHTHOUSE, 6, check_actions=False), WALKTHROUGH[:3]
        )
        demonstrator.demonstrate(0, seed=1)
    (shown,) = best.episodes
    assert [t.next_view.previous_action for t in shown] == [*WALKTHROUGH[:3], *["wait"] * 3]


def test_a_command_that_the_route_needs_is_offered_although_it_is_not_valid():
    # "light lamp" begins by taking the lamp, so Jericho's rule leaves it out.
    story = real_data("games/zork1.z5")
    commands = "s,e,open window,w,w,move rug,open trap door,light lamp,d,s,e,take painting"
    with closing(GamePool(story, 1, 12, True, 120)) as pool:
        best = BestEpisodes(1)
        demonstrator = Explorer(GoExplore(), pool, best, np.random.default_rng(0)).demonstrator
        demonstrator.route = trajectory_of(Game(story, 12, False), commands.split(","))
        demonstrator.demonstrate(0, seed=1)
        (shown,) = best.episodes
        played = pool.reset(0, 1, SearchMode.QUICK)
        for command in (step.next_view.previous_action for step in shown):
            assert command in played.view.valid_actions
            played = pool.step({0: command}, SearchMode.QUICK)[0]
    assert played.score == 39


def test_following_obeys_the_step_limit_and_counts_every_command():
    trajectory = trajectory_of(Game(LIGHTHOUSE, 100, check_actions=False), WALKTHROUGH)
    game = Game(LIGHTHOUSE, 4, check_actions=False)
    assert game.replay(5, trajectory)[:2] == (WALKTHROUGH[:4], 5)
    counts = game.take_counts()
    assert (counts["return_steps"], counts["emulator_steps"]) == (
        4,
        4 + 3,
    )  # score, look, inventory


def test_rooms_that_look_alike_are_different_places():
    game = Game(real_data("games/zork1.z5"), 100, check_actions=False)
    to_cellar = "s,e,open window,w,w,move rug,open trap door".split(",")  # noqa: SIM905
    game.resume(1, to_cellar)
    cellar = game.step("d")
    game.resume(1, [*to_cellar, "e"])
    attic = game.step("u")
    assert cellar.view.look == attic.view.look
    assert cellar.place != attic.place


def test_a_replay_tells_where_it_left_the_track():
    game = Game(real_data("games/zork1.z5"), 100, check_actions=False)
    south, east, opening, *inside = trajectory_of(game, ["s", "e", "open window", "w", "w"])
    assert game.replay(1, (south, east, opening, *inside)).steps_on_track == 5
    assert game.replay(1, (south, east, *inside)).steps_on_track == 3


def test_a_blow_that_misses_is_repeated():
    game = Game(real_data("games/zork1.z5"), 100, check_actions=False)
    to_troll = "s,e,open window,w,w,take all,light lamp,move rug,open trap door,d,n".split(",")  # noqa: SIM905
    commands = [*to_troll, "kill troll with sword", "e"]
    trajectories = (trajectory_of(game, commands, seed) for seed in range(1, 99))
    lucky = next(trajectory for trajectory in trajectories if trajectory[-1].reward_id > 0)
    blind = tuple(move._replace(obstacle=0) for move in lucky)
    wins = [
        sum(game.replay(s, trajectory).score == 40 for s in range(1, 41))
        for trajectory in (blind, lucky)
    ]
    assert wins[1] > wins[0] + 5


def explored(story, steps):
    best = BestEpisodes(4)
    with closing(GamePool(story, 1, 30, True, 60)) as pool:
        explorer = Explorer(
            GoExplore(scouts=2, trial_seeds=2), pool, best, np.random.default_rng(0)
        )
        for _ in range(steps):
            explorer.step(0)
        explorer.step(0.9)
        visits = explorer._visits.pack()
        explorer.step(0.9)
        assert explorer._visits.pack() == visits
    return explorer, best, pool


def test_scouts_find_the_shortest_win_and_survive_a_checkpoint():
    explorer, best, pool = explored(LIGHTHOUSE, 40)
    assert (explorer.demonstrator.route_score, len(explorer.demonstrator.route)) == (
        50,
        len(WALKTHROUGH),
    )
    shown = best.sample(200, np.random.default_rng(0))
    assert {step.next_view.previous_action for step in shown} >= {"light lamp", "open chest"}

    restored = Explorer(GoExplore(), pool, best, np.random.default_rng(1))
    restored.unpack(explorer.pack())
    assert (len(restored.archive), restored.demonstrator.route) == (
        len(explorer.archive),
        explorer.demonstrator.route,
    )
    chosen = [
        s.archive.choose_promising(s._visits, np.random.default_rng(2))
        for s in (explorer, restored)
    ]
    assert vars(chosen[0]) == vars(chosen[1])
    assert restored.pack() == explorer.pack()


def test_scouts_outlive_a_crash():
    explorer, _, pool = explored(broken_story(DIVISION_BY_ZERO), 25)
    assert pool.counts["lost"] > 0
    assert explorer.demonstrator.route_score >= 15
