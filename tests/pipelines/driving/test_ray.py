"""Collectors on real Ray nodes, which the tests start on loopback."""

import json
import secrets
import signal
import socket
import tempfile
import time
from contextlib import closing

import pytest
import torch
from lightning import Callback, Trainer

from probes import BRIEF_DRIVE
from stand_in import StandIn, needs_xvfb, xvfb
from stepcredit.datamodules.driving import DrivingData, RayCluster, Sensors, Strategy
from stepcredit.datamodules.driving.collection import cluster as collection_cluster
from stepcredit.datamodules.driving.trackmania import TrackmaniaData
from stepcredit.datamodules.driving.trajectories import write_trajectory
from stepcredit.modules.driving import DQN
from tracks import GAS

pytestmark = pytest.mark.usefixtures("one_thread")

NODE = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "num_cpus": 1}


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every address on loopback
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        patch.setenv("RAY_TMPDIR", folder)  # pytest's are too long for a socket's name
        patch.setenv("RAY_enable_worker_prestart", "0")
        pytest.importorskip("ray")  # only now, as it reads those variables once
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER
        # Even without the dashboard and statistics, that server asks the cloud which one it is.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        cluster = Cluster(shutdown_at_exit=False)
        try:
            quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
            cluster.add_node(**NODE, no_monitor=True, resources={"game": 1}, _system_config=quick)
            yield cluster
        finally:
            cluster.shutdown()


def trainer_of(*callbacks, max_steps=-1):
    settings = {"barebones": True, "limit_val_batches": 0, "max_epochs": -1}
    return Trainer(max_steps=max_steps, callbacks=list(callbacks), **settings)


def test_a_node_dies_and_another_joins(cluster, monkeypatch):
    monkeypatch.setattr(collection_cluster, "_USUAL_START_S", 0)
    nodes = [cluster.add_node(**NODE, resources={"simulator": 1}) for _ in range(2)]
    maps = {"generated": 1, "validation": ["generated-10"], "rounds": [Strategy()]}
    pace = {"updates_per_step": 0.25, "steps_per_delivery": 20, "warmup_steps": 8, "batch_size": 4}
    ray = RayCluster(cluster.address, {"simulator": 1})
    data = DrivingData(**maps, **pace, collectors=2, cars=2, ray=ray)
    driver, actions = DQN(hidden_sizes=[8]), {}  # each collector's latest

    def store(steps, store=data._store):
        actions[steps.stream[-1] // 2] = steps.action[~steps.first][-1]
        store(steps)

    def until_it_is_heeded(action, collectors):
        driver.network.heads.bias.data[1 + action] = 1000 * action
        while list(actions.values()).count(action) < collectors:
            yield

    def story():
        yield from until_it_is_heeded(3, collectors=2)
        stored = data.replay.state_dict()["observation_1"]
        cluster.remove_node(nodes[0], allow_graceful=False)
        while not data.pool.replaced:
            yield
        yield from until_it_is_heeded(5, collectors=1)
        assert sorted(actions.values()) == [3, 5]
        assert [w.process.waits_for for w in data.pool.workers.running.values()].count(None) == 1
        cluster.add_node(**NODE, resources={"simulator": 1})
        yield from until_it_is_heeded(7, collectors=2)
        assert data.replay.state_dict()["observation_1"][: len(stored)].equal(stored)

    class Meddler(Callback):
        events, deadline = story(), time.monotonic() + 400

        def on_train_batch_end(self, trainer, *_):
            assert time.monotonic() < self.deadline
            time.sleep(0.2)  # the processor is needed for starting the collectors
            trainer.should_stop = next(self.events, True) is True

    monkeypatch.setattr(data, "_store", store)
    handler = signal.getsignal(signal.SIGTERM)
    trainer_of(Meddler()).fit(driver, data)
    assert signal.getsignal(signal.SIGTERM) == handler
    assert data.steps == (data.replay.state_dict()["next"] >= 0).sum()


@needs_xvfb
def test_a_game_is_driven_from_its_node(cluster):
    with xvfb() as display, closing(StandIn(display, length_m=600)) as game:
        write_trajectory("lap.csv", game.trajectory())
        driver = DQN(Sensors(road_edges=False), [8])
        driver.network.heads.bias.data[1 + GAS] = 100
        settings = {"rounds": [Strategy()], "batch_size": 4, "warmup_steps": 5}
        games, ray = [game.instance(node="game")], RayCluster(cluster.address)
        data = TrackmaniaData(["lap.csv"], games, **settings, replay_capacity=1000, ray=ray)
        trainer_of(max_steps=20).fit(driver, data)
        assert game.race.checkpoints
        assert not game.keys_down()
    assert torch.all(data.replay.state_dict()["action"] == GAS)


def test_a_cluster_that_is_not_there_is_named(stepcredit, cluster):
    fit = "fit", "-c=driving/dqn", *BRIEF_DRIVE
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ray = f"--data.ray={json.dumps({'address': f'127.0.0.1:{unused.getsockname()[1]}'})}"
        assert "cannot be joined" in stepcredit(*fit, ray, "--data.collectors=1", status=2).err
        assert "1 or more" in stepcredit(*fit, ray, "--data.collectors=0", status=2).err
    assert "HOST:PORT" in stepcredit(*fit, "--data.ray.address=local", status=2).err
