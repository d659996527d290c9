import pytest
import torch

from benchmarks.models_baseline import propagate_by_deform_conv
from reslan_models.networks.propagation import NonLocalPropagation, portable, propagate


def random_inputs(height, width, reach=3.0):
    """Many neighbours fall outside the image, and about half the pixels need their affinities normalised."""
    depth, confidence = 2 + 50 * torch.rand(2, 1, height, width), torch.rand(2, 1, height, width)
    offsets = reach * torch.randn(2, 16, height, width)
    # Bilinear sampling has a kink at whole pixels, where rounding would decide the gradient.
    offsets = offsets.floor() + 0.01 + 0.98 * torch.rand_like(offsets)
    return depth, offsets, 0.7 * torch.rand(2, 8, height, width) - 0.1, confidence


def value_and_gradients(function, inputs, steps, **to):
    inputs = [tensor.to(**to).requires_grad_() for tensor in inputs]
    output = function(*inputs, steps)
    weights = torch.linspace(-1, 2, output.numel()).view_as(output).to(output)
    return output, *torch.autograd.grad(output, inputs, weights)


@pytest.mark.parametrize(("height", "width", "steps"), [(13, 21, 18), (32, 48, 18), (5, 3, 1), (1, 7, 2)])
def test_values_and_gradients_match_deform_conv2d(device, assert_near, height, width, steps):
    inputs = random_inputs(height, width)
    expected = value_and_gradients(propagate_by_deform_conv, inputs, steps, dtype=torch.float64)
    actual = value_and_gradients(propagate, inputs, steps, device=device)
    names = "value", "depth", "offsets", "affinity", "confidence"
    for name, ours, theirs in zip(names, actual, expected, strict=True):
        assert_near(ours, theirs, 2e-5, name)


def test_the_definition_matches_deform_conv2d_to_rounding():
    inputs = random_inputs(13, 21)
    torch.testing.assert_close(
        value_and_gradients(portable.propagate, inputs, 18, dtype=torch.float64),
        value_and_gradients(propagate_by_deform_conv, inputs, 18, dtype=torch.float64),
        rtol=1e-9,
        atol=1e-9,
    )


def test_half_precision_offsets_are_located_in_full_precision(device, assert_near):
    depth, offsets, *guidance = (tensor.to(device) for tensor in random_inputs(4, 700))
    offsets = offsets.bfloat16()
    expected = value_and_gradients(propagate, (depth, offsets.float(), *guidance), 3)
    actual = value_and_gradients(propagate, (depth, offsets, *guidance), 3)
    assert_near(actual[0], expected[0], 1e-6)
    assert_near(actual[2], expected[2], 1e-2)


def test_one_step_by_hand(device):
    depth = torch.tensor([[[[10.0, 20.0, 40.0]]]], device=device)
    offsets, affinity = torch.zeros(1, 16, 1, 3, device=device), torch.zeros(1, 8, 1, 3, device=device)
    offsets[0, 9, 0, 0], affinity[0, 4, 0, 0] = (
        0.5,
        0.4,
    )  # The first pixel's right neighbour, moved to x = 1.5.
    confidence = torch.tensor([[[[0.0, 1.0, 0.5]]]], device=device)
    share = 0.4 * 0.75
    refined = propagate(depth, offsets, affinity, confidence, 1)
    assert refined.flatten().tolist() == pytest.approx([(1 - share) * 10 + share * 30, 20, 40])


@pytest.mark.parametrize("distance", [1e3, -1e3, 1e12, -1e12])
def test_neighbours_far_outside_have_no_say(device, distance):
    depth, offsets, affinity, confidence = (tensor.to(device) for tensor in random_inputs(6, 9))
    assert torch.equal(propagate(depth, offsets + distance, affinity, confidence, 3), depth)


def test_the_layer_starts_as_the_identity_and_can_leave_it(device):
    layer = NonLocalPropagation(18).to(device)
    depth, _, guidance, confidence = (tensor.to(device) for tensor in random_inputs(8, 8))
    refined = layer(depth, guidance, confidence)
    assert torch.equal(refined, depth) and layer.gamma == 4
    refined.square().sum().backward()
    assert layer.conv.weight.grad[16:].abs().min() > 0


@pytest.mark.parametrize("steps", [1, 4])
def test_preserving_the_input_writes_the_returns_back_before_each_step(device, perturb, assert_near, steps):
    layer = perturb(NonLocalPropagation(steps, preserve_input=True)).to(device)
    depth, _, guidance, confidence = (tensor.to(device) for tensor in random_inputs(9, 12))
    returns = 80 * torch.rand_like(depth) * (torch.rand_like(depth) < 0.2)
    offsets, affinity = layer.conv(guidance).split([16, 8], dim=1)
    expected = depth
    for _ in range(steps):
        expected = torch.where(returns > 0, returns, expected)
        expected = propagate_by_deform_conv(expected, offsets, affinity.tanh() / layer.gamma, confidence, 1)
    assert_near(layer(depth, guidance, confidence, returns), expected, 2e-5)
