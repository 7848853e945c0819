"""napari's reader contract: a path, or a list of them for a stack."""

import pytest
from npe2 import PluginManager

from napari_plugin.case import open_or_ask
from napari_plugin.readers import get_reader
from tests.io.writers import fan_clip, write_disc, write_pictures


@pytest.mark.parametrize(("picked", "frames"), [(slice(1), 1), (slice(None), 3)])
def test_a_list_opens_as_a_still_or_as_the_clip_that_it_makes(tmp_path, monkeypatch, picked, frames):
    monkeypatch.setattr("napari.current_viewer", lambda: None)
    paths = sorted(map(str, write_pictures(tmp_path / "clip", fan_clip(count=3)).iterdir()))[picked]
    manager = PluginManager.instance()
    manager.discover()
    (reader,) = (each for each in manager.iter_compatible_readers(paths) if "linewise" in each.plugin_name)
    ((data, *_),) = reader.exec(kwargs={"path": paths, "stack": True})(paths, stack=True)
    assert data.shape[0] == frames


def test_a_list_that_is_no_whole_clip_is_left_to_other_readers(tmp_path):
    paths = sorted(map(str, write_pictures(tmp_path / "clip", fan_clip(count=3)).iterdir()))
    assert get_reader(paths[:2]) is None
    assert get_reader([]) is None


def test_a_discs_index_offers_its_clips(tmp_path):
    index = write_disc(tmp_path, [fan_clip(count=3), fan_clip(count=2)])
    assert get_reader(str(index))
    assert [clip.frames for clip in open_or_ask(index)] == [3, 2]
