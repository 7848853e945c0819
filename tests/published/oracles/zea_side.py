"""Run by a Python that has zea and jax: saves random models and their outputs into the folder given."""

import os
import sys
from pathlib import Path

import numpy as np

os.environ["KERAS_BACKEND"] = "jax"

import jax
from zea.models.diffusion import DiffusionModel
from zea.models.echonetlvh import EchoNetLVH

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)


def randomise(network, gain):
    for variable in network.weights:
        if variable.name == "kernel":
            variable.assign(rng.normal(0, gain / np.sqrt(np.prod(variable.shape[:3])), variable.shape))
        else:
            centre = variable.name in ("gamma", "moving_variance")
            variable.assign(centre + rng.uniform(-0.3, 0.3, variable.shape))


def task():
    model, images = EchoNetLVH(), rng.random((1, 224, 224), np.float32)
    model.build((None, 224, 224, 3))
    randomise(model.network, gain=1)

    def read(images):
        heatmaps = model(255 * images[..., None].repeat(3, axis=-1))
        points = model.extract_key_points_as_indices(heatmaps)
        return jax.numpy.linalg.norm(points[0, 1] - points[0, 2]), (heatmaps, points)

    # A heatmap needs values of both signs to put the rule for its mass to the test.
    bias = model.network.layers[-1].bias
    bias.assign(bias - jax.jit(read)(images)[1][0].mean(axis=(0, 1, 2)))
    gradient, (heatmaps, points) = jax.jit(jax.grad(read, has_aux=True))(images)
    model.save_to_preset(str(folder / "task"))
    np.savez(folder / "task.npz", images=images, heatmaps=heatmaps, points=points, gradient=gradient)


def prior():
    shape = (64, 96, 3)
    model = DiffusionModel(shape, input_range=(-1, 1))
    randomise(model.ema_network, gain=0.5)
    previous, noise = rng.standard_normal((2, 1, *shape), np.float32)
    mask = np.broadcast_to(rng.random(shape[1:]) < 0.03, shape).astype(np.float32)
    y = mask * rng.uniform(-1, 1, shape).astype(np.float32)
    result = model.reverse_conditional_diffusion(y, noise, 500, previous, 450, mask=mask, omega=1.0)
    model.save_to_preset(str(folder / "prior"))
    np.savez(folder / "prior.npz", previous=previous, noise=noise, mask=mask, y=y, result=result)


task()
prior()
