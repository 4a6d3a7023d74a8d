"""The commands, through the whole bridge, against the stand-in."""

import json
import logging
import multiprocessing
import os
import random
import re
import shlex
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue
from threading import Event, current_thread, main_thread
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from stand_in import StandIn, needs_xvfb, xvfb
from stand_in.screen import Screen
from stepcredit.datamodules.driving import Sensors, Strategy
from stepcredit.datamodules.driving.trackmania import GameInstance
from stepcredit.datamodules.driving.trackmania.collector import LiveConfig
from stepcredit.datamodules.driving.trackmania.loader import SOURCE
from stepcredit.datamodules.driving.trackmania.pool import LivePool
from stepcredit.datamodules.driving.trackmania.routes import read_routes
from stepcredit.datamodules.driving.trackmania.window import Window
from stepcredit.datamodules.driving.trajectories import read_trajectory, write_trajectory
from stepcredit.modules.driving import DQN
from support import CHECKOUT
from tracks import GAS

pytestmark = [needs_xvfb, pytest.mark.usefixtures("one_thread")]

LAST = "runs/trackmania/checkpoints/last.ckpt"


@pytest.fixture
def new_game():
    with ExitStack() as stack:
        yield lambda **shape: stack.enter_context(
            closing(StandIn(stack.enter_context(xvfb()), **shape))
        )


@pytest.fixture
def game(new_game):
    game = new_game(length_m=40)
    write_trajectory("lap.csv", game.trajectory())
    return game


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def pause_on_gas(game):
    """So that the key stays down until the bridge lets go."""
    with game.lock:
        game.paused = game.screen.keys_down() == {"Up"}
    return game.paused


def gas_driver(frame_pixels=0):
    """A checkpoint that finishes a straight, whatever a few updates do to it."""
    driver = DQN(Sensors(road_edges=False, frame_pixels=frame_pixels), [8])
    driver.network.heads.bias.data[1 + GAS] = 100
    driver.save_policy("start.ckpt")
    return driver


def training(*games, frame_pixels=0):
    gas_driver(frame_pixels)
    return [
        "--config=driving/trackmania",
        f"--data.games={json.dumps([game.settings() for game in games])}",
        "--data.maps=[lap.csv]",
        "--data.rounds=[{}]",
        "--data.batch_size=4",
        "--data.warmup_steps=10",
        "--data.replay_capacity=5000",
        f"--model.sensors.frame_pixels={frame_pixels}",
        "--model.hidden_sizes=[8]",
        "--model.init_from=start.ckpt",
    ]


def saved():
    checkpoint = torch.load(LAST, weights_only=True)
    return checkpoint["global_step"], checkpoint["TrackmaniaData"]


class Said(logging.Handler):
    """What the pool tells the user."""

    def __init__(self):
        super().__init__()
        self._lines = SimpleQueue()

    def emit(self, record):
        self._lines.put(record.getMessage())

    def wait_for(self, text):
        while text not in self._lines.get(timeout=300):
            pass


@pytest.fixture
def said(monkeypatch):
    monkeypatch.setattr(logging.getLogger(LivePool.__module__), "handlers", [handler := Said()])
    return handler


@pytest.fixture
def quick_starts(monkeypatch):
    """After a call, collectors are forked from a server that has made their imports once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([LivePool.__module__, DQN.__module__])
    return lambda: monkeypatch.setattr(multiprocessing, "get_context", lambda method=None: context)


def test_training_outlasts_every_fault_then_saves_and_resumes(
    stepcredit, game, said, quick_starts, monkeypatch
):
    def misbehave():
        try:
            said.wait_for("not that of TrackmaniaRL Connect")
            game.wrong_layout = False
            said.wait_for("Driving again")
            game.stall_frames = 40
            wait_until(lambda: not game.stall_frames and game.race.checkpoints)
            game.hang_up()
            said.wait_for("was lost")
            said.wait_for("Driving again")
            game.race.length_m = 40
            wait_until(Path(LAST).exists)  # after a validation
        finally:
            game.map_uid = None  # the user leaves for the menu

    def supervise(
        pool, supervise=LivePool.supervise
    ):  # only that fault lasts too long, however busy the machine
        if game.map_uid is None:
            pool._patience_s = 0.3
        supervise(pool)

    monkeypatch.setattr(LivePool, "supervise", supervise)
    game.wrong_layout, game.race.length_m = True, 600
    fit = "fit", *training(game, frame_pixels=36), "--data.epoch_updates=20"
    with ThreadPoolExecutor() as threads:
        faults = threads.submit(misbehave)
        outcome = stepcredit(*fit, status=2)
        faults.result()
    assert re.search(r"To resume, add --ckpt_path.*error: No map is loaded", outcome.err, re.DOTALL)
    assert not game.keys_down()
    updates, data = saved()
    replay = data["replay"]
    assert updates >= 20
    assert data["late_steps"] >= 1
    assert data["steps"] == (replay["next"] >= 0).sum()
    assert replay["terminated"].sum() >= outcome.err.count("finished in") - data["late_steps"]
    assert replay["reward"][replay["terminated"]].max() > 15 / 0.02  # the finish's speed, for ever
    assert len(replay["observation_2"].flatten(1).unique(dim=0)) > 10
    trained = DQN.load(LAST).network.layers[0].weight
    assert not trained.equal(DQN.load("start.ckpt").network.layers[0].weight)

    quick_starts()
    game.map_uid = "map-a"
    with game.lock:
        game.race.restart()
    result = stepcredit(*fit, "--ckpt_path=last", f"--trainer.max_steps={updates + 5}")
    assert json.loads(result.out)["fit"]["history"][-1]["finished"] == 1
    kept = saved()[1]["replay"]["observation_2"][: len(replay["next"])]
    assert kept.equal(replay["observation_2"])


def test_ctrl_c_while_waiting_for_the_focus_saves(stepcredit, game, said, quick_starts):
    def interrupt():
        said.wait_for("finished in")
        with closing(Screen(game.display, "Terminal", left=300)) as terminal:
            said.wait_for("Click on it")
            for process in (*multiprocessing.active_children(), multiprocessing.current_process()):
                os.kill(process.pid, signal.SIGINT)
            return terminal.presses()

    quick_starts()
    with ThreadPoolExecutor() as threads:
        interrupted = threads.submit(interrupt)
        stepcredit("fit", *training(game), "--data.warmup_steps=4000", status=130)
        assert len(interrupted.result()) <= 1  # the focus can move between a look and a press
    updates, data = saved()
    assert (updates, data["steps"] + data["late_steps"] > 3) == (0, True)
    assert not game.keys_down()
    assert not multiprocessing.active_children()


def test_each_collector_has_its_game_and_no_death_leaves_a_key_down(new_game, quick_starts):
    quick_starts()
    games = [new_game(length_m=500), new_game(length_m=500)]
    write_trajectory("lap.csv", games[0].trajectory())
    driver = gas_driver()
    config = LiveConfig(read_routes(["lap.csv"]), [Strategy()], driver.sensors, 0.95)
    instances = [game.instance(stall_s=300) for game in games]
    with closing(LivePool(instances, config, [0], driver.policy, 300, 300)) as pool:
        wait_until(
            lambda: (
                pool.supervise() or sum(g.race.checkpoints and pause_on_gas(g) for g in games) == 2
            )
        )
        assert {place for place, _ in pool.reports()} == {0, 1}

        pool.workers.running[0].process.child.kill()
        wait_until(lambda: pool.supervise() or pool.replaced)
        assert [game.keys_down() for game in games] == [set(), {"Up"}]

        orphan = pool.workers.running[
            1
        ].process  # to which the learner now seems to have been killed
        with socket.socket(fileno=os.dup(orphan.connection.fileno())) as pipe:
            pipe.shutdown(socket.SHUT_RDWR)
        games[1].paused = False
        orphan.child.join(300)
        assert (orphan.child.exitcode, games[1].keys_down()) == (0, set())


def test_a_night_over_five_maps_needs_nobody(stepcredit, game, quick_starts):
    """It ends after two validations. For a longer night, set STEPCREDIT_SOAK_S to its seconds."""
    seconds, generator, is_over = (
        int(os.getenv("STEPCREDIT_SOAK_S", "0")),
        random.Random(0),
        Event(),
    )

    def for_a_while(switch):
        setattr(game, switch, True)
        is_over.wait(3)
        setattr(game, switch, False)

    def at_the_pop_up(fault):
        wait_until(lambda: game.race.finished_ms or is_over.is_set())
        fault()

    def kill_the_collector():
        for process in multiprocessing.active_children():
            process.kill()

    def lose_the_focus():
        with closing(Screen(game.display, "Update", left=300)):
            is_over.wait(1)
        with game.lock:
            game.screen.focus()

    faults = [
        lambda: at_the_pop_up(game.hang_up),
        game.leave_for_menu,
        lambda: at_the_pop_up(kill_the_collector),
        lambda: setattr(game, "paused", True),  # until a map is loaded
        lambda: at_the_pop_up(lose_the_focus),
        lambda: for_a_while("silent"),
        lambda: for_a_while("wrong_layout"),
        lambda: setattr(game, "stall_frames", 40),
        game.hang_up,
    ]

    def finishes():
        return sum(race.finishes for _, race in game.loader.files.values())

    def misbehave():
        injected = 0
        while not is_over.is_set():
            wait_until(lambda due=finishes() + 2: finishes() >= due or is_over.is_set())
            is_over.wait(generator.random())
            if not is_over.is_set():
                faults[injected % len(faults)]()
                injected += 1
        return injected

    quick_starts()
    game.speed, maps = 4, [game.add_map(name) for name in "abcde"]
    game.leave_for_menu()
    settings = game.settings(stall_s=2.0, load_s=6.0)
    night = time.strftime("00:%H:%M:%S", time.gmtime(seconds))
    limit = f"--trainer.max_time={night}" if seconds else "--trainer.max_steps=40"
    fit = (
        *("fit", *training(game), f"--data.games={json.dumps([settings])}", limit),
        *(f"--data.maps={json.dumps(maps[:3])}", f"--data.validation={json.dumps(maps[3:])}"),
        *(f"--data.epoch_updates={500 if seconds else 20}", "--data.patience_s=60"),
    )
    with ThreadPoolExecutor() as threads:
        injected = threads.submit(misbehave)
        try:
            outcome = stepcredit(*fit)
        finally:
            is_over.set()
    history = json.loads(outcome.out)["fit"]["history"]
    loads = game.loader.loaded
    print(f"{injected.result()} faults, {len(loads)} loads, {finishes()} finishes, {history}")
    assert injected.result() >= 2
    assert len(set(loads)) >= (5 if seconds else 4)
    assert len(history) >= 2
    assert all(entry["pace"] > 0 for entry in history)
    assert min(outcome.err.count(f"{name}.csv: ") for name in "de") >= len(history)
    assert not game.keys_down()


def test_games_share_the_validation_maps_and_stand_in_for_one_that_is_gone(
    stepcredit, new_game, quick_starts
):
    quick_starts()
    games = [new_game(speed=4) for _ in range(3)]
    maps = [[game.add_map(name) for game in games].pop() for name in "abcd"]
    for game in games:
        game.leave_for_menu()
    games[0].loader.is_on = False
    settings = [game.settings(stall_s=2.0) for game in games]
    options = f"--data.maps={json.dumps(maps[:1])}", f"--data.validation={json.dumps(maps[1:])}"
    arguments = (
        *training(*games),
        f"--data.games={json.dumps(settings)}",
        *options,
        "--data.epoch_updates=1",
    )
    result = json.loads(stepcredit("fit", *arguments, "--trainer.max_steps=1").out)["fit"]
    assert (result["data"], result["history"][0]["finished"]) == ("b.csv, c.csv, d.csv", 1)
    assert all(len(set(game.loader.loaded) - {maps[0]["map_file"]}) for game in games[1:])


def test_the_plugin_is_installed_and_checked(stepcredit, game):
    Path("Plugins").mkdir()
    stepcredit("trackmania", "install", "Plugins")
    assert "exists already" in stepcredit("trackmania", "install", "Plugins", status=2).err
    source = Path("Plugins/StepcreditMaps/Main.as").read_text()
    assert source == (SOURCE / "Main.as").read_text()
    assert re.findall(r"Listen\((.*?)\)", source) == ["HOST, PORT"]
    assert 'HOST = "127.0.0.1"' in source
    assert f"PORT = {GameInstance().loader_port};" in source

    check = "trackmania", "check", *flags(game), f"--map_file={game.add_map('b', 600)['map_file']}"
    assert json.loads(stepcredit(*check).out)["map_uid"] == "map-b"
    game.loader.has_permission = False
    assert "Club access" in stepcredit(*check, status=2).err
    game.loader.is_on = False
    assert "trackmania install" in stepcredit(*check, status=2).err


def flags(game, *names):
    settings = game.settings()
    return [f"--{name}={settings[name]}" for name in names or settings]


def documented(start):
    """The manual's command."""
    lines = (CHECKOUT / "docs/guides/trackmania.md").read_text(encoding="utf-8").splitlines()
    return shlex.split(next(line for line in lines if line.startswith(start)), comments=True)[1:]


def test_check_tries_every_link(stepcredit, game):
    outcome = stepcredit(*documented("stepcredit trackmania check"), *flags(game))
    links = re.findall(r"^(\w+) +ok", outcome.err, re.MULTILINE)
    assert links == ["telemetry", "map", "window", "frame", "keys", "restart", "steps"]
    assert json.loads(outcome.out)["map_uid"] == "map-a"
    assert list(dict.fromkeys(game.presses)) == ["Up", "Down", "Left", "Right", "Delete"]
    assert not game.keys_down()
    with Image.open("frame.png") as frame:
        assert (frame.size, frame.getextrema()[0]) == ((64, 64), 0)


def test_check_stops_at_the_first_link_that_fails(stepcredit, game):
    check = "trackmania", "check", *flags(game)
    outcome = stepcredit(*check, "--window=Other", status=2)
    assert re.search("map +ok.*\nerror: No window on the screen is titled 'Other'", outcome.err)
    assert "cannot be opened" in stepcredit(*check, "--display=no display", status=2).err
    with closing(Screen(game.display, "Terminal", left=300)):
        assert "Click on it" in stepcredit(*check, "--wait_s=0.1", status=2).err
    with game.lock:
        game.frozen_picture = True
        game.screen.show(np.zeros((128, 128), np.uint8))
        game.screen.focus()
    assert "picture is blank" in stepcredit(*check, status=2).err
    assert not game.presses


def test_sigterm_releases_the_keys(stepcredit, game):
    def terminate():
        wait_until(lambda: "Delete" in game.presses and pause_on_gas(game))
        os.kill(os.getpid(), signal.SIGTERM)

    earlier = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        with ThreadPoolExecutor() as threads:
            threads.submit(terminate)
            stepcredit("trackmania", "check", *flags(game), status=143)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert not game.keys_down()


def test_keys_are_released_after_ctrl_c_in_the_middle_of_an_exchange(game, monkeypatch):
    from Xlib.protocol import display

    select = display.select.select

    def interrupted(*arguments):
        if current_thread() is not main_thread():  # the stand-in's
            return select(*arguments)
        monkeypatch.setattr(display.select, "select", select)
        raise KeyboardInterrupt

    def stuck(*_):
        raise TimeoutError

    with closing(Window(game.instance())) as window:
        window.hold("up")
        assert game.keys_down() == {"Up"}
        monkeypatch.setattr(display, "select", SimpleNamespace(select=interrupted, error=OSError))
        with pytest.raises(KeyboardInterrupt):
            window.require_focus()
        earlier = signal.signal(signal.SIGALRM, stuck)
        signal.alarm(30)
    signal.alarm(0)
    signal.signal(signal.SIGALRM, earlier)
    assert not game.keys_down()


def test_record_keeps_the_first_clean_lap(stepcredit, new_game):
    def drive():
        wait_until(lambda: game.plugin._client)
        for is_clean in (False, True):
            with game.lock:
                game.race.restart()
                game.race.time_ms = -2000
                game.race.length_m = 40 if is_clean else 600
            if not is_clean:
                wait_until(lambda: game.race.body[0] > 10)
                with game.lock:
                    game.race.place_car(500, speed=0)
                wait_until(lambda: game.race.body[0] > 510)

    game = new_game(speed=4)
    game.user_keys, game.race.length_m = {"Up"}, 1e9
    record = (
        *documented("stepcredit trackmania record"),
        *flags(game, "port", "map_port", "stall_s"),
    )
    with ThreadPoolExecutor() as threads:
        driven = threads.submit(drive)
        outcome = stepcredit(*record, "--wait_s=120")
        driven.result()
    assert "A lap with a respawn is no reference" in outcome.err
    lap, straight = read_trajectory("lap.csv"), game.trajectory().points
    assert lap.map_uid == "map-a"
    assert lap.points[[0, -1]] == pytest.approx(straight[[0, -1]], abs=0.6)
    assert lap.times_s[-1] == pytest.approx(game.race.finished_ms / 1000, abs=0.11)
    assert not game.presses
    assert "exists already" in stepcredit(*record, status=2).err


def test_training_without_a_map_or_with_another_network_is_refused(stepcredit, game):
    fit = "fit", *training(game)
    assert "trackmania record" in stepcredit(*fit, "--data.maps=[]", status=2).err
    assert "road ends" in stepcredit(*fit, "--model.sensors.road_edges=true", status=2).err
    assert "'bends': True" in stepcredit(*fit, "--model.sensors.bends=false", status=2).err
