import pytest
import torch


@pytest.fixture(autouse=True)
def exact_and_seeded():
    """No TF32, so that a GPU's results compare as closely as a CPU's."""
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else torch.device("cpu")


@pytest.fixture
def make_batch():
    """An image and a depth map whose returns lie on scan lines below the horizon."""

    def make(count=2, height=64, width=96, device="cpu"):
        image, depth = torch.rand(count, 3, height, width), 3 + 60 * torch.rand(count, 1, height, width)
        rows = torch.arange(height)[:, None]
        depth *= (rows >= height // 3) & (rows % 3 == 0) & (torch.rand_like(depth) < 0.4)
        return image.to(device), depth.to(device)

    return make


@pytest.fixture
def perturb():
    """Move a module off its initial weights, many of which are zeros that would hide a mistake."""

    @torch.no_grad()
    def apply(module):
        for parameter in module.parameters():
            spread = parameter[0].numel() ** -0.5 if parameter.ndim > 1 else 0.2
            parameter += 0.5 * spread * torch.randn_like(parameter)
        return module

    return apply


@pytest.fixture
def assert_near():
    """Relative error of the whole tensor: one ReLU or maximum that rounds the other way does not fail it."""

    def check(actual, expected, tolerance, name=""):
        assert actual.shape == expected.shape, name
        actual, expected = actual.detach().cpu().double(), expected.detach().cpu().double()
        assert (actual - expected).norm() <= tolerance * expected.norm() + 1e-9, name

    return check
