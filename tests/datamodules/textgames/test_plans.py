import numpy as np
import pytest

from stepcredit.datamodules.textgames.collection.game import Game
from stepcredit.datamodules.textgames.engine.story import find_story
from stepcredit.datamodules.textgames.engine.trajectory import TrajectoryStep
from stepcredit.datamodules.textgames.engine.turn import Turn, View, text_hash
from stepcredit.datamodules.textgames.exploration.plans import Goal, Plan, Planner, Skill
from stepcredit.datamodules.textgames.exploration.room_map import RoomMap
from stepcredit.datamodules.textgames.exploration.visit_counts import VisitCounts
from stories import WALKTHROUGH


def map_of(*passages):
    room_map = RoomMap()
    for passage in passages:
        room_map.learn(*passage)
    return room_map


def at(place, look=""):
    return Turn(View("", look, "", "", ()), 0, place=place)


def plan_of(room_map, *steps):
    return Plan(room_map, steps, Skill(Goal(0), 0, list(steps)))


def test_the_map_avoids_a_passage_that_seldom_works():
    round_about = (1, "north", 2), (2, "east", 3)
    assert map_of(*round_about, (1, "jump", 3)).ways_from(1)[3] == (1, "jump")
    unreliable = map_of(*round_about, (1, "jump", 3), *[(1, "jump", 1)] * 8)
    assert unreliable.ways_from(1)[3] == (2, "north")


def test_a_plan_goes_round_a_shut_door_and_leaves_out_what_it_cannot_reach():
    room_map = map_of((1, "in", 3), (1, "north", 2), (2, "east", 3))
    steps = TrajectoryStep("fly", 0, 0, 0, 0, 9), TrajectoryStep("pray", 0, 0, 0, 0, 3)
    plan = plan_of(room_map, *steps)
    commands = [plan.next_command(at(place)) for place in (1, 1, 2, 3, 3)]
    assert commands == ["in", "north", "east", "pray", None]


def test_a_plan_repeats_a_blow_while_the_foe_stands():
    plan = plan_of(RoomMap(), TrajectoryStep("stab", 0, 0, text_hash("A troll"), 0, 1))
    looks = "Cave\nA troll", "Cave\nA troll", "Cave"
    assert [plan.next_command(at(1, look)) for look in looks] == ["stab", "stab", None]


@pytest.fixture
def game():
    return Game(find_story("lighthouse"), 100, check_actions=False)


def walk(game, planner, commands):
    turn, trajectory = game.reset(1), ()
    for command in commands:
        before, turn = turn, game.step(command)
        trajectory += (TrajectoryStep.of(before, turn),)
        planner.map.learn(before.place, command, turn.place)
    return turn, trajectory


def test_a_skill_keeps_what_its_reward_needs_and_earns_it_from_another_state(game):
    planner = Planner(VisitCounts(), np.random.default_rng(0))
    end, trajectory = walk(game, planner, ["take rope", "north", "south", "sing", *WALKTHROUGH])
    goal = Goal.last_reward(trajectory)
    planner.learn_skill(goal, trajectory, end.reward, lambda t: game.replay(1, t).score == 50)

    turn, trajectory = walk(game, planner, WALKTHROUGH[:2])
    plan, commands = planner.to_reward(turn, trajectory, moves_left=98), []
    while not turn.is_over and (command := plan.next_command(turn)):
        commands.append(command)
        turn = game.step(command)
    assert (turn.score, len(commands)) == (50, len(WALKTHROUGH) - 2)
    assert planner.to_reward(*walk(game, planner, WALKTHROUGH), moves_left=98) is None
