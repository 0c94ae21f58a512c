"""The 2D MPM of simulation.py in Warp, on its CPU device, with a tape over all steps."""

from typing import Any

import numpy as np
import simulation_inputs as inputs
import warp as wp

SIDE = 128
DT = 0.03 / SIDE
Vectors, Matrices, Floats = (wp.array(dtype=t) for t in (wp.vec2, wp.mat22, float))


@wp.func
def _spline(f: float, k: int) -> float:
    outer = f - 1.5 + 0.5 * float(k)
    return wp.where(k == 1, 0.75 - (f - 1.0) * (f - 1.0), 0.5 * outer * outer)


@wp.kernel
def _to_grid(
    x: Vectors,
    v: Vectors,
    C: Matrices,
    F: Matrices,
    E: Floats,
    F_next: Matrices,
    momentum: Vectors,
    mass: Floats,
) -> None:
    p = wp.tid()
    eye = wp.identity(2, dtype=float)
    f = (eye + C[p] * DT) @ F[p]
    F_next[p] = f
    J = wp.determinant(f)
    turn = wp.normalize(wp.vec2(f[0, 0] + f[1, 1], f[1, 0] - f[0, 1]))
    rotation = wp.mat22(turn[0], -turn[1], turn[1], turn[0])
    cauchy = (f - rotation) @ wp.transpose(f) * (2.0 * E[0]) + eye * (E[0] * (J - 1.0) * J)
    affine = C[p] - cauchy * wp.static(DT * 4 * SIDE * SIDE)
    at = x[p] * float(SIDE)
    i, j = int(at[0] - 0.5), int(at[1] - 0.5)
    fx = at - wp.vec2(float(i), float(j))
    for a in range(3):
        for b in range(3):
            weight = _spline(fx[0], a) * _spline(fx[1], b)
            d = (wp.vec2(float(a), float(b)) - fx) / float(SIDE)
            wp.atomic_add(momentum, (i + a) * SIDE + j + b, weight * (v[p] + affine @ d))
            wp.atomic_add(mass, (i + a) * SIDE + j + b, weight)


@wp.func
def _wall(u: float, i: int) -> float:
    return wp.where((i < 3 and u < 0.0) or (i > SIDE - 3 and u > 0.0), 0.0, u)


@wp.kernel
def _update_grid(momentum: Vectors, mass: Floats, u: Vectors) -> None:
    k = wp.tid()
    free = momentum[k] / (mass[k] + 1e-6)
    u[k] = wp.vec2(_wall(free[0], k // SIDE), _wall(free[1] - DT * 9.8, k % SIDE))


@wp.kernel
def _to_particles(
    x: Vectors, u: Vectors, x_next: Vectors, v_next: Vectors, C_next: Matrices
) -> None:
    p = wp.tid()
    at = x[p] * float(SIDE)
    i, j = int(at[0] - 0.5), int(at[1] - 0.5)
    fx = at - wp.vec2(float(i), float(j))
    v, C = wp.vec2(), wp.mat22()
    for a in range(3):
        for b in range(3):
            g = _spline(fx[0], a) * _spline(fx[1], b) * u[(i + a) * SIDE + j + b]
            v = v + g
            C = C + wp.outer(g, wp.vec2(float(a), float(b)) - fx)
    x_next[p] = x[p] + DT * v
    v_next[p] = v
    C_next[p] = C * float(4 * SIDE)


@wp.kernel
def _add_loss(x: Vectors, loss: Floats) -> None:
    wp.atomic_add(loss, 0, wp.length_sq(x[wp.tid()] - wp.vec2(0.5)))


def mpm2d(per_axis: int = 64, steps: int = 500) -> Any:
    wp.set_device("cpu")
    x0, v0 = inputs.mpm(2, per_axis, SIDE)
    n, cells = x0.shape[1], SIDE * SIDE

    def arrays(size: int, dtype: Any) -> list[Any]:
        return [wp.zeros(size, dtype=dtype, requires_grad=True) for _ in range(steps + 1)]

    x, v, C, F = (arrays(n, t) for t in (wp.vec2, wp.vec2, wp.mat22, wp.mat22))
    momentum, mass, u = (arrays(cells, t) for t in (wp.vec2, float, wp.vec2))
    x[0].assign(x0.T.copy())
    v[0].assign(v0.T.copy())
    F[0].assign(np.tile(np.eye(2, dtype=np.float32), (n, 1, 1)))
    E = wp.full(1, 100.0, requires_grad=True)
    loss = wp.zeros(1, requires_grad=True)

    def step() -> Any:
        for array in (*momentum, *mass, loss):
            array.zero_()
        with wp.Tape() as tape:
            for t in range(steps):
                grid = [momentum[t], mass[t]]
                wp.launch(_to_grid, n, [x[t], v[t], C[t], F[t], E], [F[t + 1], *grid])
                wp.launch(_update_grid, cells, grid, [u[t]])
                wp.launch(_to_particles, n, [x[t], u[t]], [x[t + 1], v[t + 1], C[t + 1]])
            wp.launch(_add_loss, n, [x[steps]], [loss])
        tape.backward(loss)
        results = loss.numpy().copy(), v[0].grad.numpy().T.copy(), E.grad.numpy().copy()
        tape.zero()
        return results

    return step
