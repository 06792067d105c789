"""Data sets of demonstrations, as Minari's own loader sees them."""

import json
import os
import shutil
import signal
import sys
from dataclasses import replace

import minari
import numpy as np
import pytest
from minari.dataset._storages.hdf5_storage import HDF5Storage

import floorplan_env as fe
from floorplan_agents import demos, demos_writer, load_agent, record_demos
from floorplan_env.errors import InputError
from planner_wrapper import IntentStore
from support.intents import FLOORPLAN, SDC

MOVES = 5_000
WARNS = pytest.mark.filterwarnings("default::floorplan_env.FloorplanWarning")


@pytest.fixture(autouse=True)
def root(folder, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder / "minari"))
    return folder / "minari"


class Scripted:
    """The annealer, except on the seeds for which it is given a function of its placement."""

    def __init__(self, special):
        self.special = special

    def place(self, design, *, objective, seconds, seed):
        placement = load_agent("anneal", moves=MOVES).place(design, objective=objective, seed=seed)
        return self.special.get(seed, lambda same: same)(placement)


def heaped(placement):
    return fe.Placement(placement.design, dict.fromkeys(placement.macros, fe.Position(0, 0)))


def pays_for_height(placement):
    return sum(at.y for at in placement.macros.values()) / 1_000


def replayed(dataset):
    """Each episode's metadata and placement, once it has replayed to all that was stored."""
    env = dataset.recover_environment()
    results = []
    for episode in dataset:
        (metadata,) = dataset.storage.get_episode_metadata([episode.id])
        observations = [env.reset(seed=metadata["seed"], options=metadata.get("options"))[0]]
        for step, stored in enumerate(episode.rewards):
            actions = episode.actions
            is_dict = isinstance(actions, dict)
            action = {key: actions[key][step] for key in actions} if is_dict else actions[step]
            assert action in dataset.action_space
            observation, reward, terminated, _, info = env.step(action)
            assert (reward, terminated) == (pytest.approx(stored), episode.terminations[step])
            observations.append(observation)
        for key, stored in episode.observations.items():
            np.testing.assert_allclose([one[key] for one in observations], stored, atol=1e-6)
        assert terminated
        assert info["legal"]
        assert info["design"] == metadata["design"]
        assert {len(column) for column in episode.infos.values()} == {len(episode) + 1}
        assert episode.infos["hpwl"][-1] == pytest.approx(info["hpwl"])
        results.append((metadata, env.unwrapped.placement))
    assert dataset.total_steps == sum(map(len, dataset))
    return results


def hidden(root):
    return list(root.rglob(".*"))


def test_the_printed_line_loads_the_agents_own_placements(printed):
    out = printed(f"demos hard --episodes 3 --seed 5 --moves {MOVES}")
    assert "minari.load_dataset('floorplan/hard/anneal-v0')" in out
    dataset = minari.load_dataset("floorplan/hard/anneal-v0")
    for seed, (metadata, played) in zip((5, 6, 7), replayed(dataset), strict=True):
        design = fe.load_design(f"hard:{seed}")
        own = fe.grade(design, load_agent("anneal", moves=MOVES).place(design, seed=seed))
        assert (metadata["seed"], metadata["design_hash"]) == (seed, design.hash)
        assert fe.grade(design, played).hpwl == own.hpwl
        assert metadata["rewards_sum"] == pytest.approx(own.score)
    about = dataset.storage.metadata
    assert (about["floorplan"]["agent"], about["floorplan"]["moves"]) == ("anneal", MOVES)
    assert "author" not in about
    assert list(minari.list_local_datasets()) == [dataset.id]
    assert minari.namespace.list_local_namespaces() == ["floorplan", "floorplan/hard"]


@pytest.mark.parametrize(
    "options",
    [
        "--action-mode continuous --order agent",
        "--action-mode candidates --nearest",
        "--action-mode candidates --agent random",
        "--action-mode discrete --grid 20 --agent greedy",
        "--action-mode coordinates --grid 20 --agent random --order area",
        "--obs-keys macros,netlist --reference --objective area",
        "--halo 0.5 --dead-space 2",
        f"--objective hpwl --term {__name__}:pays_for_height",
    ],
)
def test_options_replay(printed, options):
    budget = "" if "--agent" in options else f"--moves {MOVES}"
    summary = printed(f"demos easy --episodes 2 --json {budget} {options}")
    dataset = minari.load_dataset(summary["id"])
    (metadata, played), _ = replayed(dataset)
    if "--halo" in options:
        assert played.design == fe.load_design("easy:0", halo=0.5, dead_space=2)
    if "--obs-keys" in options:
        assert set(dataset.observation_space) == {"macros", "netlist"}
        assert played.design == fe.load_design("easy")
    if "--term" in options:
        assert metadata["terms"] == pays_for_height(played)


def test_designs_and_families_of_mixed_sizes_take_turns():
    result = record_demos("anneal", ["easy", "hard:3", "medium"], episodes=4, moves=MOVES)
    names = [metadata["design"] for metadata, _ in replayed(minari.load_dataset(result.id))]
    assert names == ["easy:0", "hard:3", "medium:2", "easy:3"]


@WARNS
def test_a_data_set_needs_neither_its_files_nor_its_folder(printed, folder, samples):
    shutil.copytree(samples / "lefdef", "chip")
    summary = printed(
        "demos chip/soc.def --lef chip/tech.lef --lef chip/parts.lef --view macros "
        f"--moves {MOVES} --out first --id mine --author Ada --json"
    )
    assert summary["load"] == f"minari.MinariDataset('{folder}/first/mine-v0/data')"
    shutil.rmtree("chip")
    shutil.move("first", "second")
    dataset = minari.MinariDataset("second/mine-v0/data")
    assert len(replayed(dataset)) == 1
    assert dataset.storage.metadata["author"] == {"Ada"}


def test_an_intent_is_stored(folder):
    store = IntentStore(folder / "intent.db")
    store.store("sdc", SDC)
    store.store("floorplan", FLOORPLAN)
    intent = store.intent()
    result = record_demos("anneal", "easy", reference=True, moves=MOVES, intent=intent)
    dataset = minari.load_dataset(result.id)
    ((_, played),) = replayed(dataset)
    assert played.design.intent.hash == replace(intent).hash
    assert dataset.storage.metadata["floorplan"]["intent"] == intent.hash


def test_the_recovered_environment_takes_other_options():
    result = record_demos("greedy", "medium", episodes=1)
    env = minari.load_dataset(result.id).recover_environment(design="easy:4", render_mode="ansi")
    observation, info = env.reset()
    assert info["design"] == "easy:4"
    assert observation in minari.load_dataset(result.id).observation_space


def test_an_illegal_placement_is_skipped_or_marked():
    agent = Scripted({1: heaped})
    with pytest.warns(fe.FloorplanWarning, match="seed 1 .easy:1. is skipped: .* illegal"):
        strict = minari.load_dataset(record_demos(agent, "easy", episodes=3).id)
    assert [metadata["seed"] for metadata, _ in replayed(strict)] == [0, 2]
    assert strict.storage.metadata["floorplan"]["skipped"] == [1]

    result = record_demos(agent, "easy", episodes=3, nearest=True)
    loose = minari.load_dataset(result.id)
    assert [metadata["nearest"] for metadata, _ in replayed(loose)] == [False, True, False]
    assert len(loose.filter_episodes(lambda one: one.infos["nearest"][0])) == result.nearest == 1


@WARNS
def test_nothing_is_written_if_no_placement_can_be_played(call, root):
    status, out, err = call(
        f"demos hard:1 --moves {MOVES} --action-mode discrete --grid 3 --order given"
    )
    assert (status, out) == (1, "")
    assert "no action puts" in err
    assert "--nearest" in err
    assert list(root.iterdir()) == []


def test_a_data_set_is_never_overwritten(root):
    def rival(placement):
        record_demos("greedy", "easy:9", dataset_id="mine-v2")
        return placement

    assert [record_demos("greedy", "easy:1", dataset_id="mine").id for _ in range(2)] == [
        "mine-v0",
        "mine-v1",
    ]
    with pytest.raises(InputError, match="never overwritten"):
        record_demos("greedy", "easy:2", dataset_id="mine-v1")
    assert record_demos(Scripted({0: rival}), "easy:3", dataset_id="mine-v2").id == "mine-v3"
    designs = [minari.load_dataset(f"mine-v{n}")[0].infos["design"][0] for n in range(4)]
    assert designs == [b"easy:1", b"easy:1", b"easy:9", b"easy:3"]


def test_an_agents_error_keeps_the_finished_episodes(root):
    with pytest.warns(fe.FloorplanWarning, match="kept as kept-v0"), pytest.raises(TypeError):
        record_demos(Scripted({2: len}), "easy", dataset_id="kept")
    assert len(replayed(minari.load_dataset("kept-v0"))) == 2
    assert hidden(root) == []


def at_the_second_write(monkeypatch, trouble):
    """Between the arrays of an episode and its metadata."""
    write = HDF5Storage.update_episode_metadata

    def troubled(storage, metadata, indices):
        if indices == [1]:
            trouble()
        write(storage, metadata, indices)

    monkeypatch.setattr(HDF5Storage, "update_episode_metadata", troubled)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_the_episode_that_is_being_written(call, monkeypatch, root, stop):
    at_the_second_write(monkeypatch, lambda: signal.raise_signal(stop))
    status, out, _ = call("demos easy --agent greedy --json")
    summary = json.loads(out)
    assert (status, summary["interrupted"], summary["episodes"]) == (130, True, 2)
    assert len(replayed(minari.load_dataset(summary["id"]))) == 2
    assert hidden(root) == []


@WARNS
def test_a_failed_write_leaves_no_part_of_its_episode(call, monkeypatch):
    at_the_second_write(monkeypatch, lambda: os.stat("missing"))  # noqa: PTH116
    status, _, err = call("demos easy --agent greedy --id kept")
    assert (status, "kept as kept-v0" in err, "not written" in err) == (2, True, True)
    dataset = minari.load_dataset("kept-v0")
    assert len(replayed(dataset)) == 1
    with pytest.raises(KeyError):
        list(dataset.storage.get_episodes([1]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--id ../up", "give one such as"),
        ("--id a/b-v0", "two or more before each /"),
        ("--out file/below", "choose another folder"),
        ("--episodes 0", "episodes"),
        ("--action-mode exactly", "choose from"),
        ("--obs-keys macro", "macros"),
        ("--moves 5", "takes no moves"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(call, folder, arguments, message):
    (folder / "file").touch()
    status, _, err = call(f"demos easy --agent greedy {arguments}")
    assert (status, message in err) == (2, True), err
    assert {path.name for path in folder.rglob("*")} <= {"file", "minari"}


def test_limits_of_memory_and_disk(monkeypatch):
    monkeypatch.setattr(demos, "MAX_EPISODE_BYTES", 100_000)
    with pytest.raises(InputError, match="keys without hint"):
        record_demos("greedy", "easy", action_mode="discrete")
    monkeypatch.setattr(demos_writer, "SPARE_BYTES", 2**62)
    with pytest.raises(InputError, match="disk is full"):
        record_demos("greedy", "easy")


def test_without_the_extra(call, monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    monkeypatch.delitem(sys.modules, demos_writer.__name__)
    status, _, err = call("demos easy")
    assert (status, 'pip install "floorplan-env[demos]"' in err) == (2, True)


def test_the_sample_replays(samples):
    dataset = minari.MinariDataset(samples / "demos-v1" / "data")
    assert [metadata["design"] for metadata, _ in replayed(dataset)] == ["easy:0", "easy:1", "own"]


def test_a_later_version_or_a_changed_design_is_pointed_out(samples):
    dataset = minari.MinariDataset(samples / "demos-v1" / "data")
    with pytest.raises(InputError, match="upgrade"):
        dataset.recover_environment(version=2)
    with pytest.warns(fe.FloorplanWarning, match="easy:1 is not the design that was recorded"):
        dataset.recover_environment(shaping={"dead_space": 3})
