"""Recovers a floor's texture from path-traced views, by differentiating the path tracer."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from matplotlib import cbook, colormaps, colors
from PIL import Image
from tqdm import trange

import tracejit as tj
from tracejit.auto import ad as T
from tracejit.geometry import Mesh

BOUNCES = 6
VIEWS = 8
SMOOTHING = 0.0015
TEXTURED, CLAY, GOLD, GLASS = range(4)

Bounce: TypeAlias = "tuple[T.Array3f, T.Array3f]"


def triangulate(
    surface: Callable[[np.ndarray, np.ndarray], np.ndarray], rows: int, columns: int
) -> np.ndarray:
    """Returns the corners and the normals of a surface over [0, 1]², each of shape (n, 3, 3)."""
    u, v = np.mgrid[: rows + 1, : columns + 1]
    u, v = u / rows, v / columns
    point = surface(u, v)
    normal = np.cross(surface(u + 1e-5, v) - point, surface(u, v + 1e-5) - point)
    grid = np.stack([point, normal / np.linalg.norm(normal, axis=-1, keepdims=True)])
    a, b, c, d = grid[:, :-1, :-1], grid[:, 1:, :-1], grid[:, 1:, 1:], grid[:, :-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=-2).reshape(2, -1, 3, 3)


def torus(
    center: tuple[float, float, float], major: float, minor: float, lean: float = 0.0
) -> np.ndarray:
    def surface(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        u, v = 2 * np.pi * u, 2 * np.pi * v
        ring = major + minor * np.cos(v)
        x, y, z = ring * np.cos(u), ring * np.sin(u), minor * np.sin(v)
        sin, cos = np.sin(lean), np.cos(lean)
        return np.stack([x, cos * y - sin * z, sin * y + cos * z], axis=-1) + center

    return triangulate(surface, 48, 24)


def load(path: str) -> np.ndarray:
    """Returns a file's triangles like `triangulate`, standing on the middle of the floor."""
    import trimesh

    shape = trimesh.load(path, force="mesh")
    upright = (shape.vertices - shape.bounds.mean(0))[:, [2, 0, 1]]  # Files have y upwards.
    upright *= 0.8 / shape.extents.max()
    upright[:, 2] -= upright[:, 2].min()
    corners, smooth = upright[shape.faces], shape.vertex_normals[:, [2, 0, 1]][shape.faces]
    flat = shape.face_normals[:, None, [2, 0, 1]]
    is_crease = (smooth * flat).sum(-1, keepdims=True) < 0.9
    return np.stack([corners, np.where(is_crease, flat, smooth)])


class Scene:
    """Three rings on a textured floor, under the sky. A file's shape replaces the clay one."""

    def __init__(self, path: str | None = None) -> None:
        parts = {
            TEXTURED: triangulate(lambda u, v: np.stack([2 * u - 1, 2 * v - 1, 0 * u], -1), 1, 1),
            CLAY: load(path) if path else torus((0.6, -0.6, 0.08), 0.2, 0.08),
            GOLD: torus((-0.55, 0.55, 0.4), 0.3, 0.1, lean=np.pi / 2),
            GLASS: torus((0.6, 0.45, 0.3), 0.25, 0.1, lean=1.0),
        }
        corners, normals = np.concatenate(list(parts.values()), axis=1).reshape(2, -1, 3)
        vertices, faces = np.unique(np.float32(corners), axis=0, return_inverse=True)
        self.mesh = Mesh(vertices, faces.reshape(-1, 3))
        self.material = T.UInt32(np.repeat(list(parts), [part.shape[1] for part in parts.values()]))
        self.normals = T.Float(normals.ravel())

    @tj.syntax
    def radiance(
        self, texture: T.Texture2f, origin: T.Array3f, direction: T.Array3f, rng: T.PCG32
    ) -> T.Array3f:
        """Follows one path in each lane, and returns the light that it carries."""
        light, throughput, bounce = T.Array3f(0), T.Array3f(1), T.UInt32(0)
        while bounce < BOUNCES:
            origin = origin + 1e-4 * direction  # Off the surface that the path leaves.
            hit = self.mesh.intersect(origin, direction)
            sample = T.Array2f(rng.next_float32(), rng.next_float32())
            if hit.valid:
                a, b, c = [tj.gather(T.Array3f, self.normals, 3 * hit.face + i) for i in range(3)]
                normal = tj.normalize(a + (b - a) * hit.u + (c - a) * hit.v)
                origin = origin + hit.t * direction
                material = tj.gather(T.UInt32, self.material, hit.face)
                surface = (origin, normal, direction, sample)
                direction, colour = tj.switch(material, materials(texture), *surface)
                throughput = throughput * colour
            else:
                light = throughput * sky(direction)
            bounce = tj.select(hit.valid, bounce + 1, BOUNCES)
        return light

    def render(
        self, texels: T.TensorXf, view: int, size: int, samples: int, seed: int
    ) -> T.TensorXf:
        """Returns a (size, size, 3) image, which is differentiable by the floor's `texels`."""
        lane = tj.arange(T.UInt32, size * size * samples)
        rng = T.PCG32(len(lane), initstate=tj.opaque(T.UInt64, seed))
        x = (T.Float(lane // samples % size) + rng.next_float32()) / size - 0.5
        y = (T.Float(lane // samples // size) + rng.next_float32()) / size - 0.5
        sin, cos = tj.sincos(tj.opaque(T.Float, 0.3 + 2 * math.pi * view / VIEWS))
        eye, right = T.Array3f(2.4 * sin, -2.4 * cos, 2.8), T.Array3f(cos, sin, 0)
        ahead = tj.normalize(-eye)
        direction = tj.normalize(ahead + 0.7 * (x * right + y * tj.cross(ahead, right)))
        light = self.radiance(T.Texture2f(texels), eye, direction, rng)
        return T.TensorXf(tj.ravel(tj.block_sum(light, samples)) / samples, (size, size, 3))

    def loss(
        self, texels: T.TensorXf, target: T.TensorXf, view: int, samples: int, seed: int
    ) -> T.TensorXf:
        """The squared error. Separate paths for the image and its derivative keep it unbiased."""
        size = target.shape[0]
        image = self.render(tj.detach(texels), view, size, samples, 2 * seed)
        image = tj.replace_grad(image, self.render(texels, view, size, samples, 2 * seed + 1))
        return tj.mean(tj.square(image - target), axis=None)


def sky(direction: T.Array3f) -> T.Array3f:
    sun = tj.exp(12 * (tj.dot(direction, T.Array3f(-0.6, -0.3, 0.74)) - 1))
    return T.Array3f(0.5, 0.58, 0.7) + sun * T.Array3f(4, 3.4, 2.4)


def materials(texture: T.Texture2f) -> list[Callable[..., Bounce]]:
    """Each of them returns a path's next direction, and the colour that it takes on."""

    def clay(
        point: T.Array3f, normal: T.Array3f, direction: T.Array3f, sample: T.Array2f
    ) -> Bounce:
        sphere = tj.sphdir(tj.acos(1 - 2 * sample.x), 2 * math.pi * sample.y)
        return tj.normalize(normal + 0.999 * sphere), T.Array3f(0.7, 0.2, 0.1)

    def textured(point: T.Array3f, *rest: Any) -> Bounce:
        colour = texture.eval(T.Array2f(1 + point.x, 1 - point.y) / 2)
        return clay(point, *rest)[0], T.Array3f(colour)

    def gold(
        point: T.Array3f, normal: T.Array3f, direction: T.Array3f, sample: T.Array2f
    ) -> Bounce:
        return direction - 2 * tj.dot(direction, normal) * normal, T.Array3f(0.95, 0.75, 0.35)

    def glass(
        point: T.Array3f, normal: T.Array3f, direction: T.Array3f, sample: T.Array2f
    ) -> Bounce:
        cos = -tj.dot(direction, normal)
        eta = tj.select(cos > 0, 1 / 1.5, 1.5)
        cos_out = tj.safe_sqrt(1 - eta * eta * (1 - cos * cos))
        reflects = sample.x < 0.04 + 0.96 * (1 - tj.minimum(abs(cos), cos_out)) ** 5
        refracted = eta * direction + (eta * cos - tj.copysign(cos_out, cos)) * normal
        return tj.select(reflects, direction + 2 * cos * normal, refracted), T.Array3f(1)

    return [textured, clay, gold, glass]


def relief_map(size: int) -> T.TensorXf:
    heights = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"][:256, 128:384]
    image = colors.LightSource().shade(heights, colormaps["terrain"], vert_exag=0.05)[..., :3]
    return tj.srgb_to_linear(tj.clip(tj.resample(T.TensorXf(image), (size, size, 3)), 0, 1))


def gradient_error(scene: Scene, texels: T.TensorXf) -> float:
    """Compares the gradient with a central difference of the same paths, in a random direction."""
    rng = tj.rng(seed=0)
    weight, step = rng.random(T.TensorXf, (32, 32, 3)), rng.random(T.TensorXf, texels.shape)

    def brightness(texels: T.TensorXf) -> T.TensorXf:
        return tj.sum(weight * scene.render(texels, 0, 32, 4, seed=0), axis=None)

    texels = T.TensorXf(texels)
    tj.enable_grad(texels)
    tj.backward(brightness(texels))
    slope = tj.sum(texels.grad * step, axis=None).item()
    difference = (brightness(texels + 0.01 * step) - brightness(texels - 0.01 * step)).item() / 0.02
    return abs(slope / difference - 1)


def roughness(texels: T.TensorXf) -> T.TensorXf:
    """A little of this in the loss fills in the texels that no view sees."""
    steps = texels[1:] - texels[:-1], texels[:, 1:] - texels[:, :-1]
    return sum(tj.mean(tj.square(step), axis=None) for step in steps)


def recover(
    scene: Scene, targets: list[T.TensorXf], size: int, steps: int, samples: int
) -> T.TensorXf:
    """Returns the (size, size, 3) texture under which the views look like `targets`."""
    grey = tj.full(T.TensorXf, 0.3, (size, size, 3))
    optimizer = tj.opt.Adam(lr=0.06, epsilon=1e-12, params={"texels": grey})
    for step in (progress := trange(steps, desc="recovering")):
        loss = scene.loss(optimizer["texels"], targets[step % VIEWS], step % VIEWS, samples, step)
        tj.backward(loss + SMOOTHING * roughness(optimizer["texels"]))
        optimizer.set_learning_rate(0.06 * 0.05 ** (step / steps))
        optimizer.step()
        optimizer["texels"] = tj.clip(optimizer["texels"], 0, 1)
        progress.set_postfix_str(f"loss {loss.item():.5f}", refresh=False)
    return tj.detach(optimizer["texels"])


def save_picture(path: str, scene: Scene, truth: T.TensorXf, texels: T.TensorXf, size: int) -> None:
    """Writes a view with the true texture, that texture, and the recovered one."""
    panels = [scene.render(truth, 0, 2 * size, 128, seed=0), truth, texels]
    panels = [tj.linear_to_srgb(tj.resample(p, (2 * size, 2 * size, 3))).numpy() for p in panels]
    Image.fromarray(np.uint8(np.hstack(panels).clip(0, 1) * 255)).save(path)
    error = tj.mean(tj.square(texels - truth), axis=None).item()
    print(f"wrote {path}; the texture's PSNR is {-10 * math.log10(error):.1f} dB")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--size", type=int, default=128, help="pixels along a side of the texture")
    parser.add_argument("--steps", type=int, default=88)
    parser.add_argument("--samples", type=int, default=4, help="paths for each pixel and step")
    parser.add_argument("--mesh", help="a shape for the middle of the floor; trimesh reads it")
    parser.add_argument("--output", default="inverse_rendering.png")
    args = parser.parse_args(arguments)
    tj.set_backend(args.backend)

    scene, truth = Scene(args.mesh), relief_map(args.size)
    print(f"the gradient and finite differences are {gradient_error(scene, truth):.1e} apart")
    targets = [scene.render(truth, view, 3 * args.size, 32, seed=2**32) for view in range(VIEWS)]
    texels = recover(scene, targets, args.size, args.steps, args.samples)
    save_picture(args.output, scene, truth, texels, args.size)


if __name__ == "__main__":
    main()
