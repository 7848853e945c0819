"""Which clips share a patient. Only a number comes of it: no identifier is kept."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from workbench.cohort.key import spelling
from workbench.core.errors import InputError
from workbench.io.datasets import Entry
from workbench.io.failures import damage_reported, named
from workbench.io.formats import is_dicom
from workbench.io.tables import read_table

BY_FOLDER = "folders"
_PLACEHOLDERS = ("", "anon", "anonymous", "anonymized", "anonymised", "unknown", "none", "removed")
"""What anonymisers write for every patient, less any zeros."""


def named_patients(source: str | None, entries: list[Entry]) -> dict[str, str]:
    """By a clip's name: from a table with the columns file and patient, or BY_FOLDER."""
    if source is None:
        return {}
    if source == BY_FOLDER:
        return {entry.name: entry.name.partition("/")[0] for entry in entries}
    clips, patients = {spelling(entry.name): entry.name for entry in entries}, dict[str, str]()
    for row in read_table(Path(source), ["file", "patient"]):
        if (clip := clips.get(spelling(file := row.text("file")))) is None:
            raise row.error(f"{file!r} is not a clip of this cohort")
        if (patient := row.text("patient")) and patients.setdefault(clip, patient) != patient:
            raise row.error(f"{file!r} is given two patients")
    return patients


def _dicom_marks(entry: Entry) -> list[Hashable]:
    """A study is one patient's. Hospitals may share an ID, so its issuer and the birth date go with it."""
    with suppress(InputError), named(entry.path), damage_reported("DICOM"):
        if is_dicom(file := entry.files[0]):
            from workbench.io.dicom_files import read_dicom

            header = read_dicom(file, stop_before_pixels=True)
            study, patient, issuer, birth = (
                str(header.get(keyword) or "").strip()
                for keyword in ("StudyInstanceUID", "PatientID", "IssuerOfPatientID", "PatientBirthDate")
            )
            known = patient.lower().strip("0") not in _PLACEHOLDERS
            return [("study", study)] * bool(study) + [("patient", patient, issuer, birth)] * known
    return []


def patient_numbers(
    clips: Mapping[int, Entry], contents: Mapping[int, str], given: Mapping[str, str]
) -> dict[int, int]:
    """Each clip's patient, counted from 1. The user's table overrules headers and equal content."""
    patients = DisjointSet(clips)
    first_with: dict[Hashable, int] = {}
    for clip, entry in sorted(clips.items(), key=lambda item: item[1].name not in given):
        owners = [first_with.setdefault(mark, clip) for mark in (contents[clip], *_dicom_marks(entry))]
        if entry.name in given:
            owners = [first_with.setdefault(("given", given[entry.name]), clip)]
        for owner in owners:
            patients.merge(clip, owner)
    numbers: dict[int, int] = {}
    return {clip: numbers.setdefault(patients[clip], len(numbers) + 1) for clip in sorted(clips)}
