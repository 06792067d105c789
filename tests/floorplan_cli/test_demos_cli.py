import minari
import pytest


@pytest.mark.parametrize("option", ["--draft", "--no-draft"])
def test_a_policy_is_recorded_with_or_without_its_draft(printed, option):
    agent = f"hard:7 --agent pretrained {option} --json"
    path = printed(f"demos {agent} --out sets")["path"]
    (episode,) = minari.MinariDataset(f"{path}/data").storage.get_episode_metadata([0])
    assert episode["hpwl"] == pytest.approx(printed(f"place {agent}")["hpwl"])
