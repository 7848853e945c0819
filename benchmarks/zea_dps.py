"""Time a guided step at the paper's size, here and in zea, side by side.

    python benchmarks/zea_dps.py ZEA_PYTHON [--cores 2] [--repeats 5]

ZEA_PYTHON is an interpreter that has zea and jax. Each side runs this file in a process of its own,
on the same cores. They take turns, so a change in the machine's load falls on both.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

PARTICLES, SIDE, FRAMES, LINES, TOTAL_STEPS = 4, 256, 3, 5, 500
_ANSWER = "seconds"


def problem() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Particles (particles, rows, columns, frames), and the mask and measurements of one window."""
    rng = np.random.default_rng(0)
    particles = rng.standard_normal((PARTICLES, SIDE, SIDE, FRAMES), np.float32)
    mask = np.zeros((SIDE, SIDE, FRAMES), np.float32)
    for frame in range(FRAMES):
        mask[:, rng.choice(SIDE, LINES, replace=False), frame] = 1
    return particles, mask, mask * rng.uniform(-1, 1, mask.shape).astype(np.float32)


def zea_step(_cores: int) -> Callable[[], object]:
    """zea's fastest route: jax, all particles in one batch, the loop unrolled and compiled."""
    os.environ["KERAS_BACKEND"] = "jax"
    import jax
    from zea.models.diffusion import DiffusionModel

    model = DiffusionModel((SIDE, SIDE, FRAMES), input_range=(-1, 1))
    # The last layer starts at zero, which would let the compiler drop the network.
    head = model.ema_network.layers[-1].kernel
    head.assign(np.random.default_rng(0).normal(0, 0.1, head.shape))

    @jax.jit
    def step(x: jax.Array, mask: jax.Array, y: jax.Array) -> jax.Array:
        return model.reverse_conditional_diffusion(
            y, x, TOTAL_STEPS, x, TOTAL_STEPS - 1, disable_jit=True, mask=mask, omega=1.0
        )

    arrays = [jax.numpy.asarray(array) for array in problem()]
    return lambda: step(*arrays).block_until_ready()


def linewise_step(cores: int) -> Callable[[], object]:
    import torch

    from workbench.published.denoiser import ZeaUNet
    from workbench.published.dps import dps, last_steps
    from workbench.published.frozen import FrozenUNet

    torch.set_num_threads(cores)
    network = ZeaUNet()
    torch.nn.init.normal_(network.head.weight, std=0.1)
    x, mask, y = (torch.from_numpy(array).movedim(-1, -3).contiguous() for array in problem())
    predict, schedule = FrozenUNet(network), last_steps(1, TOTAL_STEPS, network.config["signal_rates"])
    return lambda: dps(predict, x, schedule, lambda x0: mask * x0, y)


SIDES = {"zea": zea_step, "linewise": linewise_step}


def serve(side: str, cores: int) -> None:
    """Time one step for each line of input."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    step = SIDES[side](cores)
    for _ in sys.stdin:
        wall, cpu = time.perf_counter(), time.process_time()
        step()
        print(_ANSWER, time.perf_counter() - wall, time.process_time() - cpu, flush=True)


def ask(side: str, process: subprocess.Popen[str]) -> list[float]:
    """Wall and CPU seconds of one step."""
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    for line in process.stdout:
        if line.startswith(_ANSWER):
            return [float(word) for word in line.split()[1:]]
    sys.exit(f"the {side} side stopped without an answer")


def compare(zea_python: str, cores: int, repeats: int) -> None:
    with ExitStack() as stack:
        processes = {}
        for side, python in zip(SIDES, (zea_python, sys.executable), strict=True):
            command = [python, __file__, zea_python, "--cores", str(cores), "--serve", side]
            processes[side] = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
            ask(side, processes[side])  # Compilation and first allocations are not timed.
        rounds = np.array([[ask(*item) for item in processes.items()] for _ in range(repeats)])
    theirs, ours = np.median(rounds, axis=0)
    print(f"One guided step of {PARTICLES} x {SIDE} x {SIDE} x {FRAMES} in float32")
    print(f"Cores: {cores}; median of {repeats}")
    print(f"{'':10}{'wall':>8}{'CPU':>8}")
    for name, (wall, cpu) in (("zea, s", theirs), ("ours, s", ours), ("ratio", theirs / ours)):
        print(f"{name:10}{wall:8.2f}{cpu:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("zea_python")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--serve", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve, options.cores)
    else:
        compare(options.zea_python, options.cores, options.repeats)


if __name__ == "__main__":
    main()
