"""Small forms of the examples converge, with gradients that finite differences confirm."""

import importlib
import itertools
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tracejit as tj

EXAMPLES = Path(__file__).parents[2] / "examples"
Image = pytest.importorskip("PIL.Image")


@pytest.fixture
def load(T, monkeypatch):
    """Imports an example, with the backend under test."""
    monkeypatch.syspath_prepend(EXAMPLES)
    tj.set_backend(tj.backend_v(T.Float))
    return importlib.import_module


def figure(pattern, text):
    return float(re.search(pattern, text)[1])


def test_a_files_shape_stands_on_the_floor(load, T, tmp_path):
    trimesh = pytest.importorskip("trimesh")
    trimesh.creation.box([5, 10, 2]).export(tmp_path / "box.obj")
    example = load("inverse_rendering")
    scene = example.Scene(tmp_path / "box.obj")
    hit = scene.mesh.intersect(T.Array3f([0, 0.1], 0, 1), (0, 0, -1))
    np.testing.assert_allclose(hit.t, [0.2, 1], rtol=1e-5)
    assert list(tj.gather(T.UInt32, scene.material, hit.face)) == [example.CLAY, example.TEXTURED]
    assert list(tj.gather(T.Array3f, scene.normals, 3 * hit.face).z) == [1, 1]


def test_the_path_tracer_recovers_its_texture(load, T, tmp_path, capsys):
    backend, picture = tj.backend_v(T.Float).name.lower(), tmp_path / "picture.png"
    load("inverse_rendering").main(
        f"--backend {backend} --size 12 --steps 60 --output {picture}".split()
    )
    text = capsys.readouterr().out
    assert figure(r"differences are (\S+) apart", text) < 1e-3
    assert figure(r"PSNR is (\S+)", text) > 23  # The first guess has 10 dB.
    assert Image.open(picture).size == (72, 24)


def test_two_processes_train_a_network_through_the_path_tracer(tmp_path):
    pytest.importorskip("torch.distributed.run")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    loopback = f"--local-addr 127.0.0.1 --master-addr 127.0.0.1 --master-port {port}"
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 {loopback}"
    options = f"--size 12 --steps 60 --samples 4 --output {tmp_path}/picture.png"
    command = [sys.executable, *torchrun.split(), EXAMPLES / "neural_texture.py", *options.split()]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    assert figure(r"PSNR is (\S+)", run.stdout) > 20  # The first guess has 10 dB.


def test_the_gradient_of_a_thousand_cloth_steps_matches_finite_differences(load, T):
    example = load("cloth_control")
    cloth = example.Cloth(5)
    controls = T.Array3f(np.random.default_rng(0).normal(0, 0.2, (3, example.KNOTS)))
    (gradient,) = tj.vjp(cloth.loss, controls)[1](1)
    slope = np.linalg.norm(gradient.numpy())
    step = gradient * (0.01 / slope)
    difference = (cloth.loss(controls + step) - cloth.loss(controls - step)).item() / 0.02
    assert slope == pytest.approx(difference, rel=0.01)


def test_the_cloth_learns_to_reach_a_pose_that_it_can(load, T, tmp_path, monkeypatch):
    example = load("cloth_control")
    monkeypatch.setattr(example, "STEPS", 200)
    cloth = example.Cloth(5)
    *_, cloth.goal = cloth.simulate(tj.tile(T.Array3f(0.7, 0.3, 0.5), example.KNOTS))
    controls, losses = example.learn(cloth, 25)
    assert losses[-1] < 0.02 * losses[0]
    example.save_picture(tmp_path / "picture.png", cloth, controls, losses)
    assert Image.open(tmp_path / "picture.png").width == 960


def test_the_gradient_of_falling_snow_matches_finite_differences(load, T, monkeypatch):
    example = load("snow")
    monkeypatch.setattr(example, "FRAMES", 2)
    monkeypatch.setattr(example, "DURATION", 0.04)
    monkeypatch.setattr(example, "THROW", (0.3, -6))
    ball = example.Snowball(12)

    def height(logarithms):
        return tj.mean(ball.simulate(tj.exp(logarithms))[-1, 1])

    at = np.log(example.GUESS)
    gradient = tj.grad(height)(T.Array3f(*at)).numpy().ravel()
    above, below = (
        [height(T.Array3f(*(at + h * e))).item() for e in np.eye(3)] for h in (0.02, -0.02)
    )
    differences = np.subtract(above, below) / 0.04
    np.testing.assert_allclose(gradient, differences, atol=0.02 * np.abs(differences).max())
    assert np.abs(differences).max() > 1e-4


def test_the_snow_gives_its_material_away(load, T, tmp_path, capsys):
    backend, picture = tj.backend_v(T.Float).name.lower(), tmp_path / "picture.png"
    load("snow").main(f"--backend {backend} --side 20 --output {picture}".split())
    found, truth = np.array(
        re.findall(r": (\S+), and truly (\S+)", capsys.readouterr().out), float
    ).T
    np.testing.assert_allclose(found, truth, rtol=0.02)
    assert Image.open(picture).width == 960


def test_a_uniform_volume_projects_to_its_chords(load, T):
    depth = load("tomography").project(tj.ones(T.TensorXf, (16, 16, 16)), 3).numpy()
    offset = (np.arange(depth.size) % 16 + 0.5) / 16 - 0.5
    np.testing.assert_allclose(depth, 2 * np.sqrt(0.25 - offset**2), atol=0.5 / 16)


def test_newton_cg_reconstructs_in_fewer_steps_than_adam(load, tmp_path):
    example = load("tomography")
    truth = example.phantom(12)
    objective, empty = example.make_objective(truth, 16), tj.zeros_like(truth)
    newton = list(itertools.islice(example.newton_cg(objective, empty), 12))
    adam = list(itertools.islice(example.adam(objective, empty, 1), 60))
    assert newton[-1][1] < adam[-1][1] < 0.01 * adam[0][1]
    assert np.linalg.norm((newton[-1][0] - truth).numpy()) < 0.15 * np.linalg.norm(truth.numpy())


def test_tomography_plots_each_method(load, T, tmp_path, capsys):
    backend, picture = tj.backend_v(T.Float).name.lower(), tmp_path / "picture.png"
    load("tomography").main(
        f"--backend {backend} --size 8 --seconds 0.1 --output {picture}".split()
    )
    assert re.findall(r"(Newton-CG|Adam).* steps", capsys.readouterr().out) == [
        "Newton-CG",
        "Adam",
        "Adam",
    ]
    assert Image.open(picture).width == 960


def test_a_hash_grid_and_a_network_fit_a_photograph(load, T, tmp_path, capsys):
    backend, picture = tj.backend_v(T.Float).name.lower(), tmp_path / "picture.png"
    load("neural_image").main(
        f"--backend {backend} --size 30 --steps 150 --batch 1024 --output {picture}".split()
    )
    assert figure(r"PSNR is (\S+)", capsys.readouterr().out) > 30
    assert Image.open(picture).height == 30


def test_full_waveform_inversion_finds_a_hidden_body(load, T, tmp_path, capsys):
    backend, picture = tj.backend_v(T.Float).name.lower(), tmp_path / "picture.png"
    load("waveform_inversion").main(
        f"--backend {backend} --size 48 --shots 4 --iterations 25 --output {picture}".split()
    )
    text = capsys.readouterr().out
    assert figure(r"differences are (\S+) apart", text) < 1e-2
    assert figure(r"error is (\S+)% of the first guess's", text) < 50
    assert Image.open(picture).width == 960
