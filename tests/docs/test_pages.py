import re

import numpy as np

import beamsim


def run_python_blocks(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)
    return names


def test_the_h5py_reader_gives_what_beamsim_gives(pytestconfig, demo_tree, tmp_path):
    read_depth = run_python_blocks(pytestconfig.rootpath / "docs/shards.md")["read_depth"]
    # Projected scans, so that some returns share a pixel.
    shards = beamsim.open_shards(beamsim.build(demo_tree / "2011_09_26", tmp_path).path)
    for variant in ("sparse64", "fov32"):
        for (id, depth), frame in zip(read_depth(tmp_path, variant), shards, strict=True):
            assert id == frame.id
            assert np.array_equal(depth, frame.depth(variant))


def test_every_link_leads_somewhere(pytestconfig):
    for page in [*pytestconfig.rootpath.glob("*.md"), *pytestconfig.rootpath.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
                ], page.name
