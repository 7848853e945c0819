import shutil

import pytest

from tests.io.writers import fan_clip, write_dicom, write_gif
from workbench import InputError
from workbench.cohort.origins import clip_content
from workbench.cohort.patients import named_patients, patient_numbers
from workbench.io.datasets import list_clips


def patients(folder, source=None):
    entries = list_clips(folder)
    clips = dict(enumerate(entries, start=1))
    contents = {clip: clip_content(entry) for clip, entry in clips.items()}
    return list(patient_numbers(clips, contents, named_patients(source, entries)).values())


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    headers = [("A7", "1.1"), ("A7", "1.2"), ("B3", "1.3"), ("ANON", "1.4"), ("ANON", "1.5"), ("", "1.5")]
    for number, (patient, study) in enumerate(headers, start=1):
        write_dicom(folder / f"{number}.dcm", fan_clip(count=2), PatientID=patient, StudyInstanceUID=study)
    (folder / "videos").mkdir()
    shutil.copy(write_gif(folder / "videos/a.gif", fan_clip(count=2)), folder / "videos/b.gif")
    write_gif(folder / "videos/c.gif", fan_clip(count=3))
    return folder


def test_an_id_a_study_or_a_copy_joins_clips_and_a_placeholder_does_not(folder):
    assert patients(folder) == [1, 1, 2, 3, 4, 4, 5, 5, 6]


def test_the_users_word_stands_above_the_headers(folder, tmp_path):
    assert patients(folder, "folders") == [1, 2, 3, 4, 5, 6, 7, 7, 7]
    (table := tmp_path / "patients.csv").write_text(
        "File;Patient\n1.dcm;x\nvideos\\c.gif;x\n5.dcm;y\n6.dcm;z"
    )
    assert patients(folder, str(table)) == [1, 1, 2, 3, 4, 5, 6, 6, 1]
    table.write_text("file,patient\n7.dcm,x")
    with pytest.raises(InputError, match=r"line 2: '7\.dcm' is not a clip"):
        patients(folder, str(table))


def test_the_two_real_acuson_clips_are_one_patient(real_data):
    assert patients(real_data / "echo/plax") == [1, 1, *range(2, 10)]
