"""`linewise evaluate` and `linewise bench`: the commands behind the figures in the docs."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench import InputError, Settings
from workbench.api.scanning import watched
from workbench.cli.options import print_table, with_settings
from workbench.core.policies import POLICIES

app = typer.Typer(help="Measure accuracy; each command prints Markdown tables.", no_args_is_help=True)

Slices = Annotated[int | None, typer.Option(min=1, help="Only this many slices of each subject.")]
Data = Annotated[Path, typer.Argument(help="The folder of public clips that holds echo/plax and echo/other.")]


Policies = Annotated[
    str, typer.Option(help="With commas, in place of --policy. They may include tuned-comb and oracle.")
]
_EVERY_POLICY = ",".join(POLICIES)
Budgets = Annotated[list[int] | None, typer.Option("--budget", min=1, help="In place of --lines; repeat it.")]
Seeds = Annotated[int, typer.Option(min=1, help="Each scan is repeated with this many seeds, from --seed.")]


def _compared(
    cases: Any, settings: Settings, policies: str, budgets: list[int] | None, seeds: int, first: int = 0
) -> list[Any]:
    from workbench.evaluation.policies import compare_policies

    repeats = range(settings.seed, settings.seed + seeds)
    rows = list(compare_policies(cases, policies.split(","), budgets or [settings.lines], repeats, first))
    print_table(rows)
    return rows


@app.command()
@with_settings
def simulated(
    settings: Settings,
    clips: Annotated[int, typer.Option(min=1, help="In each set.")] = 20,
    first_seed: Annotated[
        list[int] | None,
        typer.Option(
            min=0,
            help="Of a set of patients; repeat it to pool several. Settings were tuned on seeds from 2000.",
            show_default="910 and 1000",
        ),
    ] = None,
    policies: Policies = _EVERY_POLICY,
    budgets: Budgets = None,
    seeds: Seeds = 1,
    figure: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Also draw error against budget.")
    ] = None,
) -> None:
    """Compare policies on simulated patients."""
    from workbench.evaluation.budget_figure import write_budget_figure
    from workbench.evaluation.policies import Case

    patients = sorted({first + at for first in first_seed or (910, 1000) for at in range(clips)})
    rows = _compared(
        [Case.simulated(seed, settings) for seed in patients], settings, policies, budgets, seeds
    )
    if figure:
        write_budget_figure(rows, figure)


@app.command("policies")
@with_settings
def real_policies(
    data: Data,
    settings: Settings,
    group: Annotated[
        list[str] | None,
        typer.Option(
            help="A folder of clips within DATA/echo; repeat it to pool several.", show_default="plax"
        ),
    ] = None,
    policies: Policies = "tbig,tuned-comb,central,gig,random",
    budgets: Budgets = None,
    seeds: Seeds = 3,
    score_from: Annotated[
        int,
        typer.Option(min=0, help="The first frame to score, for a fair comparison with calibration frames."),
    ] = 0,
) -> None:
    """Compare policies on those real clips whose full scan is reliable."""
    from workbench.evaluation.policies import Case, measurable
    from workbench.evaluation.real import read_clips

    recordings = (
        each for name in dict.fromkeys(group or ["plax"]) for each in read_clips(data, name).values()
    )
    cases = measurable([Case.of(recording, settings) for recording in recordings])
    typer.echo(f"{len(cases)} clips can be measured.")
    _compared(cases, settings, policies, budgets, seeds, score_from)


@app.command()
@with_settings
def comb(
    settings: Settings, clips: Annotated[int, typer.Option(min=1, help="Simulated patients.")] = 24
) -> None:
    """Tune the blind comb's span and stride, one after the other."""
    from workbench.evaluation.policies import TUNING_SEED, Case, tune_comb

    print_table(
        tune_comb([Case.simulated(TUNING_SEED + at, settings) for at in range(clips)], settings.lines)
    )


@app.command()
@with_settings
def live(data: Data, settings: Settings) -> None:
    """Feed the real clips to a live scan of 128 lines and 400 samples, which never sees a full frame."""
    from workbench.evaluation.live import against_full_scan
    from workbench.evaluation.real import read_clips

    print_table(against_full_scan(read_clips(data, "plax") | read_clips(data, "other"), settings))


@app.command()
@with_settings
def real(data: Data, settings: Settings) -> None:
    """Score the caliper tracker against the labels, the estimate against the full scan, and other views."""
    from workbench.evaluation import real

    clips = real.read_clips(data, "plax")
    print_table(real.tracker_against_labels(clips, settings))
    print_table(real.tracking(clips | real.read_clips(data, "other"), settings))


@app.command()
@with_settings
def accuracy(
    data: Data,
    settings: Settings,
    clips: Annotated[int, typer.Option(min=1, help="Simulated patients.")] = 60,
) -> None:
    """The full scan against experts, model labels and simulated truth, and how steadily it tracks."""
    from workbench.evaluation import accuracy
    from workbench.evaluation.real import read_clips

    for table in accuracy.against_experts(data, settings):
        print_table(table)
    recordings = read_clips(data, "plax")
    print_table(accuracy.against_labels(recordings, settings))
    print_table(accuracy.steadiness(recordings | read_clips(data, "plax_more"), settings))
    print_table(accuracy.against_truth(clips, settings))


@app.command()
def learning(
    first_seed: Annotated[int, typer.Option(min=0)] = 700,
    clips: Annotated[int, typer.Option(min=1, help="To score, besides the five that are corrected.")] = 12,
) -> None:
    """Fine-tuning on corrections, on simulated scanners that the shipped model reads badly."""
    from workbench.evaluation.learning import SCANNERS, gain_from_corrections

    print_table(gain_from_corrections(list(SCANNERS), range(first_seed, first_seed + 5 + clips)))


@app.command()
def robustness(data: Data) -> None:
    """How far the full-scan LVID moves when a clip is resized, mirrored, recompressed or changed in tone."""
    from workbench.evaluation.robustness import changes

    print_table(changes(data))


@app.command()
def bands(
    data: Data,
    out: Annotated[
        Path, typer.Option(help="The file to write; the shipped one is workbench/echo/bands.json.")
    ],
    clips: Annotated[int, typer.Option(min=11, help="Simulated clips for each task.")] = 44,
) -> None:
    """Fit the 90% band, and report its coverage on real patients left out of the fit."""
    from workbench.evaluation.calibration import calibrate
    from workbench.evaluation.real import read_clips

    recordings, fitted = read_clips(data, "plax"), {}
    for model in ("landmarks", "calipers"):
        calibration = calibrate(model, clips, recordings)
        print_table({"task": model, **row} for row in calibration.held_out_coverage())
        fitted[model] = calibration.refitted().round(4).tolist()
    out.write_text(json.dumps({"version": 2, "coefficients": fitted}) + "\n")


@app.command()
@with_settings
def intervals(
    settings: Settings,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="First fit the task model's error, and add it to this file; the shipped one is "
            "workbench/echo/model_error.json.",
        ),
    ] = None,
    clips: Annotated[int, typer.Option(min=1)] = 100,
    loop_clips: Annotated[
        int, typer.Option(min=0, help="How many of them are also scanned with few lines, which is slower.")
    ] = 25,
    first_seed: Annotated[
        int | None, typer.Option(min=0, help="By default 5000 for a fit, and otherwise 6000.")
    ] = None,
) -> None:
    """How often the intervals of beats and stills hold the truth, on simulated patients outside the fit."""
    from workbench.echo.model_error import model_error, read_model_errors, write_model_errors
    from workbench.echo.tasks import model_hashes
    from workbench.evaluation import intervals

    if settings.has_own_task or settings.calipers:
        raise InputError("`task` must be a landmark model, whose lengths the simulator knows")
    digest = model_hashes(settings)["task"]
    fitted = read_model_errors(out) if out and out.exists() else {}
    first = (5000 if out else 6000) if first_seed is None else first_seed
    seeds = watched(range(first, first + clips), "Scanning")
    patients = [intervals.measure_patient(seed, settings, seed < first + loop_clips) for seed in seeds]
    if out:
        write_model_errors(out, fitted | {digest: intervals.fit_model_error(patients)})
    errors = intervals.held_out_errors(patients) if out else [model_error(digest)] * clips
    print_table(intervals.beat_coverage(patients, errors))
    print_table(intervals.still_coverage(patients, errors))


@app.command()
def masks(
    data: Data,
    model: Annotated[
        list[Path] | None, typer.Option(help="Saved masks, once a seed; else the shipped ones.")
    ] = None,
    slices: Slices = None,
) -> None:
    """Learned masks against the baselines on the test cines, by the network and by total variation."""
    from workbench.evaluation import masks

    print_table(masks.learned_against_baselines(masks.read_cines(data, True, slices), model or [None]))


@app.command()
def measured(data: Data) -> None:
    """The shipped masks and network on measured phase, on real coils, and in free breathing."""
    from workbench.evaluation.masks import on_measured_data

    print_table(on_measured_data(data))


@app.command()
def kspace_band(data: Data, slices: Slices = 1) -> None:
    """The adaptive k-space loop: the scale of its band on the training cines, and then the test cines."""
    from workbench.evaluation.adaptive_kspace import loop_scores
    from workbench.evaluation.masks import read_cines

    for test in (False, True):
        print_table(loop_scores(read_cines(data, test, slices)))


@app.command()
def stills(
    out: Annotated[Path | None, typer.Option(metavar="PNG", help="Also draw the probabilities.")] = None,
    seeds: Annotated[int, typer.Option(min=1)] = 3,
) -> None:
    """The mask paper's 2D findings, on simulated images: noise is avoided, and what a magnitude loss does."""
    from sample_data.cine import simulate_cine
    from workbench.evaluation.masks import still_findings

    scans = {str(seed): simulate_cine(seed, frames=4) for seed in range(8)}
    print_table(still_findings(scans, range(seeds), out))


@with_settings
def bench(
    settings: Settings,
    path: Annotated[
        Path | None, typer.Argument(metavar="[INPUT]", help="An echo clip; a simulated one if left out.")
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(
            help="The groups to time, separated by commas: reading, loop, variants, exports, kspace, "
            "paper-network, command and window."
        ),
    ] = None,
    large: Annotated[bool, typer.Option(help="Also at ten times the usual size.")] = True,
) -> None:
    """Time every feature on this machine, beside the least time that its arithmetic allows."""
    from workbench.evaluation.bench import GROUPS, timings

    print_table(
        timings(path, settings, only.split(",") if only else list(GROUPS), (1, 10) if large else (1,))
    )
