"""The API reference is whole, and its examples run."""

import doctest
import inspect
import re
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
LISTED = dict(re.findall(r"^- `([\w.]+)`(?:: (.+))?$", PAGE, re.MULTILINE))  # Each name, and its members.
CORE_SETUP, MODELS_SETUP = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
PUBLIC_MODULES = ["beamsim", "reslan_models", "reslan_models.training", "reslan_models.experiments"]


def resolved(name):
    if name.startswith("reslan_models"):
        pytest.importorskip("torch")
    return resolve_name(name)


@pytest.fixture(scope="module")
def core_setup(tmp_path_factory):
    """The folder and the variables that the page's first block leaves."""
    folder, variables = tmp_path_factory.mktemp("api"), {}
    with chdir(folder):
        exec(CORE_SETUP, variables)
    return folder, variables


@pytest.fixture(scope="module")
def models_setup(core_setup):
    folder, variables = core_setup[0], dict(core_setup[1])
    with chdir(folder):
        exec(MODELS_SETUP, variables)
    return folder, variables


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_every_public_name_has_an_entry(module):
    names = resolved(module).__all__
    listed = [resolve_name(name) for name in LISTED if name.startswith(("beamsim.", f"{module}."))]
    assert [name for name in names if getattr(import_module(module), name) not in listed] == []


@pytest.mark.parametrize("name", LISTED)
def test_an_entry_is_described_and_its_examples_run(name, request, tmp_path, monkeypatch):
    thing = resolved(name)
    # A dataclass without a docstring gets its signature for one.
    assert thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}("), "It needs a docstring."
    assert inspect.isclass(thing) or ">>>" in thing.__doc__, "A public function needs an example."
    for member in re.findall(r"\w+", LISTED[name]):
        assert getattr(thing, member).__doc__, f"{member} needs a docstring."

    needs_torch = name.startswith("reslan_models")
    folder, variables = request.getfixturevalue("models_setup" if needs_torch else "core_setup")
    if needs_torch:  # An example registers a network.
        registry = import_module("reslan_models.networks.registry")
        monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))
    for example in doctest.DocTestFinder().find(thing, globs=variables | {thing.__name__: thing}):
        (scratch := tmp_path / example.name).mkdir()
        for made in folder.iterdir():
            (scratch / made.name).symlink_to(made)
        with chdir(scratch):
            assert doctest.DocTestRunner().run(example).failed == 0
