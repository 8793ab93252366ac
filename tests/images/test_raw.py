"""Camera RAW files. The samples are DNG files that the tests write, not a camera's."""

import pytest

from mimsi_index import UnreadableImage, images
from tests.cameras import difference, shots, write_dng

SHOT, OTHER = shots(2)


@pytest.mark.parametrize("name", ["a.dng", "a.NEF", "a.tif"])
def test_the_preview_is_read_from_a_path_or_from_bytes(tmp_path, name):
    path = write_dng(tmp_path / name, SHOT, sensor=OTHER, taken="2024:05:01 10:00:00")
    for source in path, path.read_bytes():
        picture = images.read(source, 64)
        assert difference(picture.image, SHOT) < 3
        expected = {"width": 480, "height": 320, "time": "2024-05-01T10:00:00", "camera": "Test One"}
        assert picture.metadata == {f"photo.{key}": value for key, value in expected.items()}


@pytest.mark.parametrize("preview", [True, False])
@pytest.mark.parametrize(("orientation", "degrees"), [(1, 0), (3, 180), (6, 270), (8, 90)])
def test_it_is_upright_and_is_developed_if_it_has_no_preview(tmp_path, orientation, degrees, preview):
    picture = images.read(write_dng(tmp_path / "a.dng", SHOT, orientation=orientation, preview=preview))
    upright = SHOT.rotate(degrees, expand=True)
    others = [upright.rotate(180), OTHER]
    assert difference(picture.image, upright) < min(25, *(difference(picture.image, other) for other in others))
    assert picture.metadata["photo.width"] == 5 * upright.width


@pytest.mark.parametrize("kept", [0, 100, 2000])
def test_a_damaged_file_is_refused_quietly(tmp_path, kept, capfd):
    path = write_dng(tmp_path / "a.dng", SHOT)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UnreadableImage, match="damaged"):
        images.read(path)
    assert capfd.readouterr() == ("", "")


def test_cut_sensor_data_is_refused_quietly(tmp_path, capfd):
    path = write_dng(tmp_path / "a.dng", SHOT, preview=False)
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(UnreadableImage, match="truncated"):
        images.read(path)
    assert capfd.readouterr() == ("", "")
