from unicodedata import normalize

import numpy as np
import pytest

from tests.io.writers import SECTOR, fan_clip, write_dicom, write_metaimage, write_pictures
from workbench import InputError
from workbench.io.datasets import left_out, list_clips
from workbench.io.tables import read_table
from workbench.training.own_clips import own_items

MEASUREMENTS = """,HashedFileName,Calc,CalcValue,Frame,X1,X2,Y1,Y2,split
0,0XA,LVIDd,4.5,3,100,100,200,50,train
1,0XA,IVSd,0.9,3,100,100,20,50,train
2,0XA,LVPWd,0.9,3,100,100,200,230,train
3,0XB,LVIDs,2.5,7,0,30,0,40,val
4,0XC,LVIDs,oops,7,0,30,0,40,val
"""


@pytest.mark.parametrize(
    "saved",
    [
        MEASUREMENTS.encode(),
        MEASUREMENTS.replace("\n", "\r\n").encode("utf-8-sig"),
        MEASUREMENTS.replace(",", ";").replace(".", ",").encode(),
        ("Mesures d'été\n\n" + MEASUREMENTS.upper().replace("\n3", "\n,,,\n3")).encode("cp1252"),
        MEASUREMENTS.replace(",", "\t").encode("utf-16"),
    ],
)
def test_an_echonet_folder_gives_scales_labels_and_splits_however_its_table_was_saved(tmp_path, saved):
    (tmp_path / "Batch1").mkdir()
    for name in "ABC":
        (tmp_path / "Batch1" / f"0X{name}.avi").write_bytes(b"video")
    (tmp_path / "MeasurementsList.csv").write_bytes(saved)
    (first,), (second, third) = list_clips(tmp_path, "train"), list_clips(tmp_path, "val")
    assert (first.name, first.cm_per_pixel, second.cm_per_pixel) == (
        "Batch1/0XA.avi",
        pytest.approx(0.03),
        pytest.approx(0.05),
    )
    assert (first.labels[0].frame, first.labels[0].points[:, 0].tolist()) == (3, [20, 50, 200, 230])
    with pytest.raises(InputError, match=r"line \d+: CalcValue must be a number"):
        third.read()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,024",0.5', 1024),
        ('a,b\n"1,024","0,5"', 1.024),
        ('a,b\n"1,024","1,010.5"', 1024),
        ("a;b\n1.024;1.010,5", 1024),
        ("a;b\n1.024;0.5", 1.024),
        ("a;b\n1,024;7", 1.024),
        ("a,b\n1.024,7", 1.024),
        ("a;b\n1\xa0010,5;7", 1010.5),
        ('a,b\n"1,010.5",7', 1010.5),
    ],
)
def test_a_tables_other_numbers_tell_thousands_from_fractions(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    assert read_table(tmp_path / "a.csv", "ab")[0].number("a") == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", 'a,b\n"1,000",7', "line 2: a, 1,000, may be a fraction or thousands"),
        ("a.csv", "a;b\n1.000;7", "may be a fraction or thousands"),
        ("a.csv", "title\na;c\n1;2", "lacks b$"),
        ("a.csv", "a,b\n,\n", "no rows"),
        ("a.XLSX", "PK", "save the sheet as CSV"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / name, "ab")[0].number("a")


def test_scales_in_a_workbook_are_not_passed_over(tmp_path):
    (tmp_path / "0XA.avi").write_bytes(b"video")
    (tmp_path / "MeasurementsList.xlsx").write_bytes(b"PK")
    with pytest.raises(InputError, match="save the sheet as CSV"):
        list_clips(tmp_path)


def test_labels_find_a_folder_of_frames_that_a_mac_has_named(tmp_path):
    write_pictures(tmp_path / normalize("NFD", "écho 1"), fan_clip(count=2), ".tif")
    (tmp_path / "labels.csv").write_text(
        "clip,frame,septum_rv_row,septum_rv_column,septum_lv_row,septum_lv_column,"
        "wall_lv_row,wall_lv_column,wall_outer_row,wall_outer_column\n"
        "écho 1,1,40,120,50,120,100,120,110,120",
        "utf-8",
    )
    (entry,) = list_clips(tmp_path, labels=tmp_path / "labels.csv")
    assert (entry.read().frame_count, entry.labels[0].lvid(entry.read())) == (2, 50)


HEADINGS = (
    "clip,frame,septum_rv_row,septum_rv_column,septum_lv_row,septum_lv_column,"
    "wall_lv_row,wall_lv_column,wall_outer_row,wall_outer_column\n"
)
CALIPERS = "70,130,80,127,120,115,130,112"


@pytest.fixture(scope="module")
def labelled_folder(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("clips"), fan_clip(count=5)
    frames[0] = 0
    write_dicom(folder / "a.dcm", frames)
    write_pictures(folder / "stills", frames[1:3])
    return folder


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.dcm,1,700,1300,800,1270,1200,1150,1300,1120", "septum_rv.*outside the picture of 180 rows"),
        ("a.dcm,1,70,130,80,127,120,115,178,112", "wall_outer.*outside the sector"),
        (f"a.dcm,5,{CALIPERS}", "frames are 0 to 4"),
        (f"a.dcm,0,{CALIPERS}", "shows no scan"),
        ("a.dcm,1,130,112,120,115,80,127,70,130", "in the order"),
        ("a.dcm,1,80,127,70,130,120,115,130,112", "in the order"),
        ("a.dcm,1,70,130,70,130,120,115,130,112", "in the order"),
        (f"b.dcm,1,{CALIPERS}", "not a clip"),
    ],
)
def test_a_label_that_cannot_be_right_stops_training_and_names_its_row(tmp_path, labelled_folder, row, cause):
    (tmp_path / "labels.csv").write_text(f"{HEADINGS}./a.dcm,2,{CALIPERS}\n{row}")
    with pytest.raises(InputError, match=f"labels.csv, line 3: .*{cause}"):
        own_items(list_clips(labelled_folder, labels=tmp_path / "labels.csv"), 1, labelled=True)


def test_a_labelled_picture_is_a_still_and_its_folder_no_clip(tmp_path, labelled_folder):
    (tmp_path / "labels.csv").write_text(f"{HEADINGS}stills\\frame1.png,0,{CALIPERS}")
    entries = list_clips(labelled_folder, labels=tmp_path / "labels.csv")
    assert [entry.name for entry in entries] == ["a.dcm", "stills/frame1.png"]
    (landmarks,) = own_items(entries, 1, labelled=True)["landmarks"][:, 0]
    assert np.ravel(SECTOR.to_pixels(*landmarks.T), "F") == pytest.approx(
        np.array(CALIPERS.split(","), int), abs=2
    )


def test_every_file_is_part_of_a_clip_or_is_named_with_a_cause(tmp_path):
    frames = fan_clip(count=2)
    write_metaimage(tmp_path / "a.mhd", frames)
    write_pictures(write_pictures(tmp_path / "frames", frames) / "one", frames[:1])
    write_dicom(tmp_path / "report", frames, Rows=None, PixelData=None, Modality="SR")
    (tmp_path / "clip.mpg").write_text("video")
    (tmp_path / "empty").touch()
    (tmp_path / "link").symlink_to(tmp_path / "frames")
    entries = list_clips(tmp_path)
    assert [[file.name for file in entry.files] for entry in entries] == [
        ["a.mhd", "a.raw"],
        ["frame0.png", "frame1.png"],
    ]
    causes = {
        "clip.mpg": "not a DICOM file, a video",
        "empty": "is empty",
        "frames/one/frame0.png": "single picture",
        "link": "not followed",
        "report": "no image",
    }
    rest = left_out(tmp_path, entries)
    assert [item.name for item in rest] == list(causes)
    assert all(causes[item.name] in item.cause for item in rest)
