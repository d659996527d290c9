import pytest
import torch

from reslan_models.training import resolve_settings, train


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`pytest -m gpu` then selects the tests that need one."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "gpu" in getattr(item, "fixturenames", ()) or parameters.get("device") == "cuda":
            item.add_marker("gpu")


@pytest.fixture
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return torch.device("cuda")


@pytest.fixture(scope="session")
def tiny_settings():
    """A run of a few small steps."""

    def make(**changes):
        tiny = {
            "network": {"encoder": "resnet10t", "width": 0.1, "propagation_steps": 2},
            "size": (96, 32),
            "crop": (64, 32),
            "epochs": {"joint": 1},
            "steps": 2,
            "batch_size": 2,
            "validation_frames": 1,
            "variants": ["sparse64", "sparse16"],
            "device": "cpu",
        }
        return resolve_settings("small", **tiny | changes)

    return make


@pytest.fixture(scope="session")
def tiny_run(demo_shards, tiny_settings, tmp_path_factory):
    return train(demo_shards, tiny_settings(), tmp_path_factory.mktemp("runs") / "tiny")
