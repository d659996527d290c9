import numpy as np
import pytest
import torch

from reslan_models.self_supervised.refinement import Refinement
from reslan_models.self_supervised.warping import length, pixel_grid


def shifted_waves(shift):
    """A pair that is drawn from a formula, so that no interpolation blurs its true flow, and that flow."""
    rng = np.random.default_rng(0)
    frequencies, phases = (torch.tensor(rng.uniform(-0.6, 0.6, (3, 20, n))).float() for n in (2, 1))
    pixels, shift = pixel_grid(torch.empty(48, 64))[0].flatten(1), torch.tensor(shift)[:, None]
    frames = [0.5 + (frequencies @ at + 10 * phases).sin().mean(1) / 2 for at in (pixels, pixels - shift)]
    return torch.stack(frames).view(2, 3, 48, 64), torch.stack([shift, -shift])[..., None].expand(
        2, 2, 48, 64
    )


@pytest.mark.parametrize("shift", [(0.3, -0.2), (-2.6, 1.4), (5.5, 0.0)])
@pytest.mark.parametrize("brighter", [0, 0.1])
def test_a_flow_that_is_a_pixel_off_comes_within_a_twentieth(shift, brighter):
    image, true = shifted_waves(shift)
    image[1] += brighter
    with torch.autocast("cpu", torch.bfloat16):
        flow = Refinement()(image, true + 0.7)
    assert length(flow - true)[..., 12:-12, 16:-16].mean() < 0.05


def test_without_texture_or_out_of_view_the_flow_stays():
    flow = torch.randn(2, 2, 48, 64)
    torch.testing.assert_close(Refinement()(torch.ones(2, 3, 48, 64), flow), flow, atol=1e-4, rtol=0)
    torch.testing.assert_close(Refinement()(torch.rand(2, 3, 48, 64), flow + 100), flow + 100)


def test_training_makes_it_more_exact_on_a_noisy_pair():
    image, true = shifted_waves((0.3, -0.2))
    refinement, errors = Refinement(), []
    optimiser = torch.optim.Adam(refinement.parameters(), 1e-2)
    for _ in range(30):
        error = (refinement(image + 0.03 * torch.randn_like(image), true + 0.7) - true).abs().mean()
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
        errors.append(error.item())
    assert errors[-1] < 0.7 * errors[0], errors
