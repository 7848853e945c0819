"""Siemens twix raw data, through twixtools. The last measurement is read; earlier ones only adjust it."""

from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import twixtools

from workbench.core.errors import InputError
from workbench.io.failures import damage_reported
from workbench.io.kspace.raw import Raw
from workbench.io.kspace.readouts import Readout, place_readouts, refuse_trajectory
from workbench.io.limits import require_bytes

TRAJECTORIES = {2: "radial", 4: "spiral", 8: "BLADE"}
INTEGRATED_REFERENCE = 2
READOUT_OVERSAMPLING = 2
TICK_S = 0.0025


def read_twix(path: Path) -> Raw:
    require_bytes((path.stat().st_size,), 1)
    # twixtools prints its doubts.
    with damage_reported("Siemens twix"), redirect_stdout(StringIO()):
        scans = twixtools.read_twix(
            str(path),
            parse_pmu=False,
            parse_geometry=False,
            verbose=False,
            keep_acqend=True,
            keep_syncdata=False,
        )
        protocol, blocks = scans[-1]["hdr"]["MeasYaps"], scans[-1]["mdb"]
        matrix = protocol["sKSpace"]
        if matrix.get("ucTrajectory") in TRAJECTORIES:
            raise refuse_trajectory(TRAJECTORIES[matrix["ucTrajectory"]])
        if any(block.is_flag_set("PHASCOR") and block.is_flag_set("REFLECT") for block in blocks):
            raise refuse_trajectory("EPI")
        if not any(block.is_flag_set("ACQEND") or block.is_flag_set("LASTSCANINMEAS") for block in blocks):
            raise InputError("the Siemens twix file is truncated")
        is_integrated = protocol.get("sPat", {}).get("ucRefScanMode") == INTEGRATED_REFERENCE
        readouts = [_readout(block, is_integrated) for block in blocks if _is_wanted(block)]
        columns = int(matrix["lBaseResolution"])
        shape = (int(matrix["lPhaseEncodingLines"]), columns * READOUT_OVERSAMPLING)
        raw = place_readouts(readouts, shape, _noise(scans))
        return replace(raw, columns=columns, cm_per_pixel=_scale(protocol, raw.samples.shape[-2], columns))


def _noise(scans: list[Any]) -> list[Any]:
    """The latest measurement's that has any. It is usually in the adjustment before the scan."""
    found = (
        [block.data for block in scan["mdb"] if block.is_flag_set("NOISEADJSCAN")] for scan in scans[::-1]
    )
    return next(filter(None, found), [])


def _is_wanted(block: Any) -> bool:
    is_service = any(map(block.is_flag_set, ("PHASCOR", "NOISEADJSCAN", "PHASESTABSCAN", "REFPHASESTABSCAN")))
    return block.is_image_scan() or (block.is_flag_set("PATREFSCAN") and not is_service)


def _readout(block: Any, is_integrated: bool) -> Readout:
    header = block.mdh
    return Readout(
        samples=block.data,
        centre=int(header.CenterCol),
        line=int(block.cLin) - int(header.CenterLin),
        partition=int(block.cPar),
        slice=int(block.cSlc),
        frame=(int(block.cRep), int(block.cPhs)),
        contrast=(int(block.cEco), int(block.cSet)),
        average=int(block.cAve),
        is_reversed=bool(block.is_flag_set("REFLECT")),
        is_reference=not (block.is_image_scan() or is_integrated),
        time_s=int(header.TimeStamp) * TICK_S,
    )


def _scale(protocol: dict[str, Any], rows: int, columns: int) -> tuple[float, float] | None:
    geometry = protocol.get("sSliceArray", {}).get("asSlice", [{}])[0]
    height_mm = geometry.get("dPhaseFOV", 0) * (1 + protocol["sKSpace"].get("dPhaseOversamplingForDialog", 0))
    width_mm = geometry.get("dReadoutFOV", 0)
    return (height_mm / rows / 10, width_mm / columns / 10) if height_mm > 0 and width_mm > 0 else None
