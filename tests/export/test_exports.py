import csv
import json
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from sample_data.samples import echo_sample
from workbench import InputError, KSpace, Settings, exclude_beat, export_run, measure, save_run
from workbench.core.run_table import exported_settings
from workbench.echo.beat_table import beat_table
from workbench.echo.pictures import EchoPictures
from workbench.export.files import write_csv


@pytest.fixture(scope="module")
def short(clip_file):
    return measure(clip_file, frames=4, seed=77, changes='{"2": {"samples": 2}}')


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf", "a.mp4", "a.gif", "a.csv", "a.npz"])
def test_an_export_names_its_models_and_no_patient_and_replaces_nothing(short, tmp_path, name):
    export_run(short, tmp_path / name)
    written = (tmp_path / name).read_bytes()
    assert any(short.models["prior"].encode(code) in written for code in ("utf-8", "utf-32-le"))
    assert not any("Jane".encode(code) in written for code in ("utf-8", "utf-16-be", "utf-32-le"))
    with pytest.raises(InputError, match="already exists"):
        export_run(short, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_arrays_hold_each_frames_own_samples(short, tmp_path):
    export_run(short, tmp_path / "a.npz")
    stored = np.load(tmp_path / "a.npz")
    assert stored["sample_counts"].tolist() == [4, 4, 2, 2]
    np.testing.assert_array_equal(stored["samples"][3, :2], short.beliefs[3].samples)
    np.testing.assert_array_equal(stored["saliency"][1], short.beliefs[1].saliency)
    about = json.loads(stored["provenance"].item())
    assert (about["unit"], about["settings"]["seed"], about["settings"]["changes"]) == (
        "cm",
        77,
        {"2": {"samples": 2}},
    )


def test_movies_keep_uneven_timing_and_take_odd_sizes(cine, tmp_path):
    times = np.array([0, 0.04, 0.08, 0.2])
    odd = replace(
        cine, images=cine.images[:, :4, :23, :21], acquired=cine.acquired[:4, :23, :21], times_s=times
    )
    run = measure(odd)
    for name in ("a.mp4", "a.gif"):
        export_run(run, tmp_path / name)
        with av.open(str(tmp_path / name)) as movie:
            frames = list(movie.decode(video=0))
        np.testing.assert_allclose([frame.time for frame in frames], times, atol=1e-3)
        assert frames[0].width / 3 / (frames[0].height - 28) == pytest.approx(21 / 23, abs=0.01)


def test_a_movie_shows_the_lines_and_nothing_outside_the_sector(short, tmp_path):
    export_run(short, tmp_path / "a.gif")
    pixels = np.asarray(Image.open(tmp_path / "a.gif").convert("RGB"), int)
    assert (np.abs(pixels - (230, 159, 0)).max(axis=-1) < 30).sum() > 1000
    assert pixels[:40, :80].max() < 8


@pytest.mark.usefixtures("no_figures")
def test_an_excluded_beat_leaves_the_average_by_api_and_by_command(linewise, tmp_path):
    run = measure(echo_sample(), frames=90)
    save_run(run, tmp_path / "run")
    rows = beat_table(run).rows
    assert len(rows) > 1
    exclude_beat(run, 1)
    expected = np.mean([row["lvidd"].value for row in rows[1:]])
    assert beat_table(run).average["lvidd"].value == pytest.approx(expected)

    assert (
        linewise("export", tmp_path / "run", tmp_path / "b.csv", "--what=beats", "--exclude-beat=1")[0] == 0
    )
    table = {
        (row["beat"], row["quantity"]): row
        for row in csv.DictReader((tmp_path / "b.csv").read_text().splitlines())
    }
    assert (table["1", "lvidd"]["excluded"], float(table["average", "lvidd"]["value"])) == (
        "1",
        pytest.approx(expected, abs=1e-4),
    )
    made_by = json.loads(table["average", "lvidd"]["provenance"])
    assert (made_by["settings"]["frames"], made_by["models"]) == (90, run.models)
    assert linewise("export", tmp_path / "run", tmp_path / "r.pdf", "--what=report")[0] == 0
    assert b"/Count 1 " in (tmp_path / "r.pdf").read_bytes()


def test_the_m_mode_is_dark_between_the_calipers(finished_run):
    strip, walls = EchoPictures(finished_run.recording).m_mode(finished_run, range(70))
    near, far = walls[40].round().astype(int)
    assert strip[near + 8 : far - 8, 40].mean() < 0.6 * strip[near - 12 : near - 2, 40].mean()


@pytest.mark.usefixtures("no_figures")
def test_saved_runs_are_compared_in_a_table_and_a_figure(linewise, short, clip_file, tmp_path):
    save_run(short, tmp_path / "a")
    save_run(measure(clip_file, frames=4, policy="gig", lines=9), tmp_path / "b")
    status, out, _ = linewise("compare", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "both.svg")
    assert (status, "| gig, 9 lines |" in out, "| 36 |" in out) == (0, True, True)
    assert "36 transmits" in (tmp_path / "both.svg").read_text()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [("a.xyz", {}, "must end in"), ("a.png", {"what": "report"}, ".pdf"), ("a.png", {"frame": 4}, "frame 4")],
)
def test_a_bad_export_is_named(short, tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        export_run(short, tmp_path / name, **options)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", [["=1+1.dcm", 'a,"b"', -0.5, None]])
    assert next(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        "'=1+1.dcm",
        'a,"b"',
        "-0.50000",
        "",
    ]


def test_settings_are_exported_without_the_folders_of_their_files():
    settings = Settings(prior="Doe/a.safetensors", changes='{"2": {"policy": "Doe/mine.py:f", "lines": 3}}')
    exported = exported_settings(settings)
    assert (exported["prior"], json.loads(exported["changes"])) == (
        "a.safetensors",
        {"2": {"policy": "mine.py:f", "lines": 3}},
    )


def test_a_movie_is_not_resized_to_whole_blocks(cine, tmp_path):
    wide = np.tile(cine.images[:1, :1], (1, 1, 17, 18))[..., :404, :410]
    export_run(measure(KSpace(wide, np.ones(wide.shape[1:], bool))), tmp_path / "a.mp4")
    with av.open(str(tmp_path / "a.mp4")) as movie:
        frame = next(movie.decode(video=0))
    assert (frame.width, frame.height) == (3 * 410, 404 + 28)
