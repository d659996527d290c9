import json
import re

import numpy as np
import pytest

import beamsim
from beamsim.channels.beam_files import read_beam_file
from beamsim.channels.lasers import HDL64E, laser_table
from tests.support.trees import put


def test_names_in_any_spelling():
    assert laser_table("HDL-64E") is HDL64E
    assert laser_table("VLP_16") is laser_table("vlp16")
    assert beamsim.parse_variant("Pandar-64").sensor.angles == laser_table("pandar64").elevations
    with pytest.raises(beamsim.BeamsimError, match=r"vlp17: no such file or sensor.*xt32"):
        laser_table("vlp17")


def test_a_saved_table_comes_back(tmp_path):
    HDL64E.save(tmp_path / "table")
    assert laser_table(tmp_path / "table") == HDL64E


@pytest.mark.parametrize(
    "text",
    [
        '{"elevations": [1, 2]}',
        '{"elevations": 3, "heights": [0]}',
        '{"beam_intrinsics": "none"}',
        '{"lasers": [1, 2]}',
        '{"beam_altitude_angles": [[1], null]}',
        "{",
    ],
)
def test_other_json_is_refused_in_plain_words(tmp_path, text):
    with pytest.raises(beamsim.BeamsimError, match=r"a\.json: this is not a beam table") as refusal:
        laser_table(put(tmp_path / "a.json", text))
    assert not re.search("object|argument|Expecting", str(refusal.value).partition("a.json")[2])


def test_every_real_angle_file(samples):
    paths = [*samples.glob("beam_tables/hesai/*"), *samples.glob("beam_tables/robosense/*/*")]
    assert len(paths) == 21
    for path in paths:
        if "Cofig" in path.name:
            with pytest.raises(beamsim.BeamsimError, match="holds no angles"):
                laser_table(path)
            continue
        rows = [line.split(",") for line in path.read_text("utf-8-sig").splitlines()]
        cells = [row[1] for row in rows[1:] if row[1]] if "hesai" in path.parts else [row[0] for row in rows]
        assert laser_table(path).elevations == tuple(sorted(map(float, cells)))
        assert len(beamsim.parse_variant(path).sensor.angles) == len(cells)


def test_every_real_ouster_file_has_its_products_lasers(samples):
    for path in (paths := list(samples.glob("beam_tables/ouster/*"))):
        product = re.search(r'"prod_line": *"OS-\d-(\d+)', path.read_text())
        assert len(laser_table(path)) == (int(product[1]) if product else 64), path
    assert len(paths) == 34
    # One unit, as three versions of its firmware describe it.
    assert len({laser_table(path).elevations for path in paths if "16A0" in path.name}) == 1


def test_known_sensors_are_their_makers_files(real_data, samples, pytestconfig):
    entries = json.loads((pytestconfig.rootpath / "beamsim/channels/known_sensors.json").read_text())
    files = [*samples.glob("beam_tables/**/*.*"), *real_data.glob("sensors/*")]
    entries["hdl32e"]["source"] = ": 32db.yaml"
    for name, entry in entries.items():
        if "elevations" not in entry:
            continue
        source, _, levelling = entry["source"].partition(": ")[2].partition(", ")
        angles = read_beam_file(next(file for file in files if str(file).endswith(source))).angles
        errors = np.sort(angles) - entry["elevations"]
        assert abs(errors - (errors.mean() if levelling else 0)).max() < 0.011, name
