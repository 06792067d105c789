"""The optimiser, beside Adam."""

import numpy as np
import pytest
import torch

from floorplan_agents.training import soap
from floorplan_agents.training.soap import Soap
from floorplan_env.errors import InputError


def fitted(optimiser, steps):
    """The squared error after fitting a linear map whose inputs are strongly correlated."""
    random = np.random.default_rng(0)
    mixing = np.linalg.qr(random.normal(size=(12, 12)))[0] * np.geomspace(1, 0.01, 12)[:, None]
    inputs = (random.normal(size=(200, 12)) @ mixing).astype(np.float32)
    targets = inputs @ random.normal(size=(12, 4)).astype(np.float32)
    for step in range(steps):
        errors = inputs @ optimiser.weights["map"] - targets
        optimiser.step({"map": inputs.T @ errors / len(inputs)}, 0.1 * (1 - step / steps))
    return np.square(errors).mean()


def untrained():
    return Soap({"map": np.zeros((12, 4), np.float32)})


def test_it_fits_correlated_inputs_sooner_than_adam(monkeypatch):
    ours = fitted(untrained(), 200)
    monkeypatch.setattr(soap, "MOST_ROTATED", 0)
    assert ours < fitted(untrained(), 200) / 5


@pytest.mark.parametrize("shape", [(5,), (5, 3), (3, 3, 2, 2)])
def test_until_its_first_bases_it_is_adam(shape):
    ours = Soap({"weight": np.zeros(shape, np.float32)})
    weight = torch.zeros(shape)
    adam = torch.optim.Adam([weight], 0.1, (soap.MEAN_DECAY, soap.SQUARE_DECAY))
    for gradient in np.random.default_rng(0).normal(size=(soap.REFRESH - 1, *shape)):
        ours.step({"weight": gradient.astype(np.float32)}, 0.1)
        weight.grad = torch.tensor(gradient, dtype=torch.float32)
        adam.step()
    np.testing.assert_allclose(ours.weights["weight"], weight, atol=1e-4)


def test_its_arrays_restore_it_and_damaged_ones_are_refused():
    first = untrained()
    fitted(first, 15)
    second = untrained()
    second.restore(first.arrays())
    assert fitted(first, 15) == fitted(second, 15)
    with pytest.raises(InputError, match=r"'learner.map.basis_0' has the shape"):
        second.restore(first.arrays() | {"learner.map.basis_0": np.eye(3, dtype=np.float32)})
