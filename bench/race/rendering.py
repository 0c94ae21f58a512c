"""Rendering programs of realistic size, in the form of workloads.py.

Monte Carlo results are averaged over blocks, since a last bit can reroute a path.
"""

import math
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[], Any]

# A suite is loaded by its path, so its folder need not be importable.
_materials = runpy.run_path(str(Path(__file__).with_name("rendering_materials.py")))["materials"]


def _floats(m: Any, a: Any) -> Any:
    return m.Float(np.ascontiguousarray(a, dtype=np.float32).ravel())


def _uints(m: Any, a: Any) -> Any:
    return m.UInt32(np.ascontiguousarray(a, dtype=np.uint32).ravel())


def _tensor(m: Any, a: Any) -> Any:
    return m.TensorXf(np.ascontiguousarray(a, dtype=np.float32))


def _generator(tj: Any, m: Any, n: Any, seed: Any) -> Any:
    """One well-mixed stream for each lane."""
    lane = tj.arange(m.UInt64, n)
    return m.PCG32(size=1, initstate=(lane + seed) * 0x9E3779B97F4A7C15, initseq=lane)


def _block_means(tj: Any, m: Any, x: Any, blocks: Any) -> Any:
    size = tj.width(x) // blocks
    return tj.block_sum(tj.detach(x), size) * (1 / size)


def _bvh(low: Any, high: Any, leaf: Any) -> Any:
    """A median-split tree in heap order, from node 1. Returns boxes, each leaf's range, and the
    primitives' order.
    """
    nodes = 2 << math.ceil(math.log2(len(low) / leaf))
    box_low, box_high = np.zeros((2, nodes, low.shape[1]))
    first, count, order = np.zeros(nodes), np.zeros(nodes), []
    todo = [(1, np.arange(len(low)))]
    while todo:
        node, ids = todo.pop()
        box_low[node], box_high[node] = low[ids].min(0) - 1e-5, high[ids].max(0) + 1e-5
        if len(ids) <= leaf:
            first[node], count[node] = len(order), len(ids)
            order.extend(ids)
            continue
        centers = low[ids] + high[ids]
        ids = ids[np.argsort(centers[:, np.ptp(centers, axis=0).argmax()], kind="stable")]
        todo += [(2 * node, ids[: len(ids) // 2]), (2 * node + 1, ids[len(ids) // 2 :])]
    return box_low, box_high, first, count, np.array(order)


def _descend_or_pop(tj: Any, node: Any, trail: Any, descend: Any, child: Any) -> Any:
    """One move of a traversal. `trail` has a bit for each level with a sibling still to visit."""
    up = tj.tzcnt(trail | 0x80000000)
    going = descend | (trail != 0)
    return (
        going,
        tj.select(descend, child, (node >> up) ^ 1),
        tj.select(descend, 2 * trail + 1, (trail >> up) ^ 1),
    )


def _room(materials: Any, rings: Any) -> Any:
    """A room of 8x8 patches a wall, with one ball for each material. Rows: positions, normals, uvs,
    material.
    """
    P, N, UV, M = [], [], [], []

    def surface(f: Any, nu: Any, nv: Any, material: Any) -> None:
        for i in range(nu):
            for j in range(nv):
                c = [((i + a) / nu, (j + b) / nv) for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))]
                for tri in ((c[0], c[1], c[2]), (c[0], c[2], c[3])):
                    p, n = zip(*(f(*uv) for uv in tri), strict=True)
                    P.append(p), N.append(n), UV.append(tri), M.append(material)

    def wall(o: Any, a: Any, b: Any, n: Any, material: Any, k: int = 8) -> None:
        surface(lambda u, v: (np.add(o, np.multiply(a, u) + np.multiply(b, v)), n), k, k, material)

    wall((-2, 0, -2), (4, 0, 0), (0, 0, 4), (0, 1, 0), 1)
    wall((-2, 3, -2), (4, 0, 0), (0, 0, 4), (0, -1, 0), 0)
    wall((-2, 0, -2), (4, 0, 0), (0, 3, 0), (0, 0, 1), 12)
    wall((-2, 0, -2), (0, 0, 4), (0, 3, 0), (1, 0, 0), 2)
    wall((2, 0, -2), (0, 0, 4), (0, 3, 0), (-1, 0, 0), 11)
    wall((-0.8, 2.99, -0.8), (1.6, 0, 0), (0, 0, 1.6), (0, -1, 0), materials, 1)
    for k in range(materials):
        center = np.array([-1.5 + k % 4, 0.42 + 0.55 * (k // 4 % 4), 1.0 - 0.8 * (k // 4 % 4)])

        def ball(u: Any, v: Any, center: Any = center) -> Any:
            s = math.sin(math.pi * v)
            n = np.array(
                [
                    s * math.cos(2 * math.pi * u),
                    math.cos(math.pi * v),
                    s * math.sin(2 * math.pi * u),
                ]
            )
            return center + 0.4 * n, n

        surface(ball, 2 * rings, rings, k)
    return np.array(P, float), np.array(N, float), np.array(UV, float), np.array(M)


def _path_tracer(
    tj: Any, m: Any, side: Any, spp: Any, depth: int = 5, share: Any = None, copies: int = 1
) -> Any:
    """Returns (bind, trace). trace(seed) is the radiance; trace(seed, L, dL) replays for the
    gradient.
    """
    V, F, U, B = m.Array3f, m.Float, m.UInt32, m.Bool
    params = {}
    materials = sum((_materials(tj, m, params, share or tj.func) for _ in range(copies)), [])
    evals, samples = ([pair[k] for pair in materials] for k in (0, 1))
    lamp = len(materials)
    P, N, UV, M = _room(16, 9)
    M = np.where(M == 16, lamp, M + 16 * (np.arange(len(M)) % copies))
    low, high, first, count, order = _bvh(P.min(1), P.max(1), 4)
    P, N, UV, M = P[order], N[order], UV[order], M[order]
    pad = np.zeros((len(P), 1))
    boxes = _floats(m, np.c_[low, first, high, count])
    triangles = _floats(m, np.c_[P[:, 0], pad, P[:, 1] - P[:, 0], pad, P[:, 2] - P[:, 0], pad])
    normals, uvs, kinds = _floats(m, N), _floats(m, UV), _uints(m, M)
    noise = np.random.default_rng(0)
    colors, roughness = (
        _floats(m, noise.uniform(0.3, 0.9, (16, 3))),
        _floats(m, noise.uniform(0.25, 0.45, 16)),
    )
    texels = _tensor(m, noise.uniform(0.3, 0.9, (128, 128, 3)))
    n = side * side * spp

    def bind(differentiable: Any) -> Any:
        leaves = [F(colors), F(roughness), m.TensorXf(texels)]
        if differentiable:
            tj.enable_grad(leaves)
        texture = m.Texture2f(leaves[2], wrap_mode=tj.WrapMode.Repeat)
        params.update(colors=leaves[0], roughness=leaves[1], texture=texture)
        return leaves

    def intersect(o: Any, d: Any, t_max: Any, active: Any, any_hit: Any) -> Any:
        """Returns the distance, the triangle and its barycentrics."""
        inverse = 1 / tj.select(tj.abs(d) < 1e-9, 1e-9, d)

        def triangle(i: Any, end: Any, t: Any, prim: Any, b: Any) -> Any:
            a, e1, e2 = (tj.gather(m.Array4f, triangles, 3 * i + k).xyz for k in range(3))
            pv, s = tj.cross(d, e2), o - a
            q, det = tj.cross(s, e1), 1 / tj.dot(e1, pv)
            u, v, hit_t = tj.dot(s, pv) * det, tj.dot(d, q) * det, tj.dot(e2, q) * det
            hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (hit_t > 1e-3) & (hit_t < t)
            return (
                i + 1,
                end,
                tj.select(hit, hit_t, t),
                tj.select(hit, i, prim),
                tj.select(hit, m.Array2f(u, v), b),
            )

        def visit(going: Any, node: Any, trail: Any, t: Any, prim: Any, b: Any) -> Any:
            lo, hi = (
                tj.gather(m.Array4f, boxes, 2 * node),
                tj.gather(m.Array4f, boxes, 2 * node + 1),
            )
            t0, t1 = (lo.xyz - o) * inverse, (hi.xyz - o) * inverse
            inside = tj.maximum(tj.max(tj.minimum(t0, t1)), 0) <= tj.minimum(
                tj.min(tj.maximum(t0, t1)), t
            )
            start, count = U(lo.w), U(hi.w)
            leaf = (U(start), start + tj.select(inside, count, 0), t, prim, b)
            _, _, t, prim, b = tj.while_loop(leaf, lambda i, end, *_: i < end, triangle)
            going, node, trail = _descend_or_pop(tj, node, trail, inside & (count == 0), 2 * node)
            return (going & (t >= t_max) if any_hit else going), node, trail, t, prim, b

        state = (B(active), U(1), U(0), F(t_max), U(0), m.Array2f(0))
        return tj.while_loop(state, lambda going, *_: going, visit)[3:]

    def mis(a: Any, b: Any) -> Any:
        return tj.select(a > 0, a * a / (a * a + b * b), 0)

    def trace(seed: Any, radiance: Any = None, adjoint: Any = None) -> Any:
        replay = adjoint is not None

        def bounce(
            alive: Any,
            bounces: Any,
            o: Any,
            d: Any,
            beta: Any,
            L: Any,
            last_pdf: Any,
            last_delta: Any,
            rng: Any,
        ) -> Any:
            t, prim, b = intersect(o, d, F(1e9), alive, False)
            hit = t < 1e9
            weights = (1 - b.x - b.y, b.x, b.y)
            normal = tj.normalize(
                sum(tj.gather(V, normals, 3 * prim + k) * weights[k] for k in range(3))
            )
            uv = sum(tj.gather(m.Array2f, uvs, 3 * prim + k) * weights[k] for k in range(3))
            kind, p = tj.gather(U, kinds, prim), o + d * tj.select(hit, t, 0)
            sign = tj.copysign(1.0, normal.z)
            a = -1 / (sign + normal.z)
            sx = V(
                1 + sign * a * normal.x * normal.x, sign * a * normal.x * normal.y, -sign * normal.x
            )
            sy = V(a * normal.x * normal.y, sign + a * normal.y * normal.y, -normal.y)

            def local(w: Any) -> Any:
                return V(tj.dot(w, sx), tj.dot(w, sy), tj.dot(w, normal))

            wi = local(-d)

            on_lamp = hit & (kind == lamp)
            weight = tj.select(last_delta, 1, mis(last_pdf, t * t / (2.56 * tj.maximum(d.y, 1e-6))))
            emitted = beta * tj.select(on_lamp & (d.y > 0), 6 * weight, tj.select(hit, 0, 0.5))
            go = hit & ~on_lamp
            kind = tj.select(go, kind, 0)

            to_lamp = V(rng.next_float32() * 1.6 - 0.8, 2.99, rng.next_float32() * 1.6 - 0.8) - p
            distance = tj.norm(to_lamp)
            to_lamp = to_lamp / distance
            lamp_pdf = distance * distance / (2.56 * tj.maximum(to_lamp.y, 1e-6))
            lit = go & (to_lamp.y > 1e-4)
            lit = lit & (intersect(p, to_lamp, distance * 0.999, lit, True)[0] >= distance * 0.999)
            with tj.resume_grad(when=replay):
                f, pdf = call(evals, kind, lit, wi, local(to_lamp), uv, p)
                direct = beta * f * tj.select(lit, 6 * mis(lamp_pdf, tj.detach(pdf)) / lamp_pdf, 0)

            u, u2 = rng.next_float32(), m.Array2f(rng.next_float32(), rng.next_float32())
            wo, weight, pdf, is_delta = call(samples, kind, go, wi, uv, p, u, u2)
            if replay:
                L = L - emitted - tj.detach(direct)
                with tj.resume_grad():
                    f = call(evals, kind, go, wi, wo, uv, p)[0]
                    value = tj.detach(f)
                    indirect = L * f * tj.select(value > 1e-6, 1 / value, 0)
                    tj.backward_from(adjoint * (direct + indirect))
            else:
                L = L + emitted + direct
            beta = beta * weight
            d = sx * wo.x + sy * wo.y + normal * wo.z
            survival = tj.select(bounces >= 2, tj.minimum(tj.max(beta), 0.95), 1)
            alive = (
                go & (bounces + 1 < depth) & (tj.max(beta) > 0) & (rng.next_float32() < survival)
            )
            return (
                alive,
                bounces + 1,
                p,
                d,
                beta / tj.maximum(survival, 1e-6),
                L,
                pdf,
                is_delta,
                rng,
            )

        def call(targets: Any, kind: Any, active: Any, *args: Any) -> Any:
            return tj.switch(kind, [lambda *a, f=f: f(*a[:-1]) for f in targets], *args, active)

        with tj.suspend_grad():
            rng = _generator(tj, m, n, seed)
            pixel = tj.arange(U, n) // spp
            x, y = (
                (F(pixel % side) + rng.next_float32()) / side,
                (F(pixel // side) + rng.next_float32()) / side,
            )
            d = tj.normalize(V(x - 0.5, 0.42 - y, -1.1))
            state = (
                B(True),
                U(0),
                V(0, 1.7, 4.6),
                d,
                V(1),
                V(radiance if replay else 0),
                F(1),
                B(True),
                rng,
            )
            return tj.while_loop(state, lambda alive, *_: alive, bounce)[5]

    return bind, trace


def path_tracer_forward(tj: Any, m: Any) -> Step:
    """16 materials behind switches, NEE with MIS, a BVH of 5,826 triangles: 72x72x4 paths of 5
    bounces.
    """
    bind, trace = _path_tracer(tj, m, 72, 4)

    def step() -> Any:
        bind(False)
        L = trace(1)
        tj.eval(L)
        return tuple(_block_means(tj, m, c, 12) for c in L)

    return step


def path_tracer_replay(tj: Any, m: Any) -> Step:
    """The same, and its path-replay gradient by colours, roughnesses and a 128x128 texture: 48x48x4
    paths.
    """
    bind, trace = _path_tracer(tj, m, 48, 4)

    def step() -> Any:
        leaves = bind(True)
        L = trace(1)
        tj.eval(L)
        trace(1, L, m.Array3f(1.0, 0.8, 0.6) / tj.width(L))
        colors, roughness, texels = tj.grad(leaves)
        tj.eval(colors, roughness, texels)
        return (
            _block_means(tj, m, L.y, 4),
            tj.concat([colors, roughness]),
            _block_means(tj, m, texels.array, 4),
        )

    return step


def _grid(side: Any) -> Any:
    c = (np.arange(side) + 0.5) / side
    z, y, x = np.meshgrid(c, c, c, indexing="ij")
    return x, y, z


def _orthographic(tj: Any, m: Any, side: Any) -> Any:
    pixel = tj.arange(m.UInt32, side * side)
    x, y = (m.Float(pixel % side) + 0.5) / side, (m.Float(pixel // side) + 0.5) / side
    return m.Array3f(x, y, 0), tj.normalize(m.Array3f(0.3 * (0.5 - x), 0.3 * (0.5 - y), 1))


def volume_replay(tj: Any, m: Any, side: int = 96) -> Step:
    """Emission and absorption through a 96^3 RGBA texture in up to 128 steps, and its path-replay
    gradient.
    """
    V, F = m.Array3f, m.Float
    x, y, z = _grid(96)
    density = (
        14
        * np.exp(-14 * ((x - 0.5) ** 2 + (y - 0.5) ** 2 + (z - 0.5) ** 2))
        * (1 + np.sin(20 * x * y + 9 * z))
    )
    voxels = _tensor(m, np.stack([x, y, 1 - z, density], -1))
    dt = 1 / 128

    def step() -> Any:
        leaf = m.TensorXf(voxels)
        tj.enable_grad(leaf)
        volume = m.Texture3f(leaf)
        o, d = _orthographic(tj, m, side)

        def march(radiance: Any = None, adjoint: Any = None) -> Any:
            replay = adjoint is not None

            def body(t: Any, transmittance: Any, L: Any) -> Any:
                with tj.resume_grad(when=replay):
                    r, g, b, sigma = volume.eval(o + d * t)
                    passed = tj.exp(-sigma * dt)
                    emitted = V(r, g, b) * (transmittance * (1 - passed))
                    L = L - tj.detach(emitted) if replay else L + emitted
                    if replay:
                        tj.backward_from(adjoint * (emitted + L * (passed / tj.detach(passed))))
                return t + dt, transmittance * tj.detach(passed), L

            with tj.suspend_grad():
                state = (F(0.5 * dt), F(1), V(radiance) if replay else tj.zeros(V, side * side))
                return tj.while_loop(state, lambda t, T, L: (t < 1) & (T > 1e-3), body)[2]

        L = march()
        tj.eval(L)
        march(L, 2 * (L - 0.3))
        return (L.x, L.y, L.z, tj.grad(leaf).array)

    return step


def gaussian_splatting(tj: Any, m: Any, n: int = 12_000, side: int = 256) -> Step:
    """12k 3D Gaussians with degree-2 harmonics: project, sort, bin in tiles, blend 256x256 pixels,
    and backward.
    """
    V, F, U = m.Array3f, m.Float, m.UInt32
    noise = np.random.default_rng(0)
    position = noise.uniform(-1, 1, (3, n))
    position[2] = (
        noise.permutation(n) * (2 / n) - 1
    )  # Distinct depths, so that the order is unique.
    start = {
        "position": V(position.astype(np.float32)),
        "scale": V(noise.uniform(-4.8, -3.4, (3, n)).astype(np.float32)),
        "rotation": m.Array4f(noise.normal(size=(4, n)).astype(np.float32)),
        "opacity": _floats(m, noise.normal(size=n)),
        "harmonics": _floats(m, noise.normal(size=(n, 9, 3)) * 0.3),
    }
    target = V(noise.uniform(0, 1, (3, side * side)).astype(np.float32))
    tiles, focal = side // 16, 1.6 * side

    def project(g: Any) -> Any:
        p = g["position"] + V(0, 0, 4)
        rotation = tj.quat_to_matrix(m.Matrix3f, m.Quaternion4f(tj.normalize(g["rotation"])))
        half = rotation @ tj.diag(tj.exp(g["scale"]))
        covariance = half @ half.T
        jx, jy = V(1, 0, -p.x / p.z) * (focal / p.z), V(0, 1, -p.y / p.z) * (focal / p.z)
        a, b, c = (
            tj.dot(jx, covariance @ jx) + 0.3,
            tj.dot(jx, covariance @ jy),
            tj.dot(jy, covariance @ jy) + 0.3,
        )
        det = a * c - b * b
        radius = 3 * tj.sqrt(
            0.5 * (a + c) + tj.sqrt(tj.maximum(0.25 * tj.square(a + c) - det, 0.1))
        )
        color = V(0.5)
        for k, basis in enumerate(tj.sh_eval(tj.normalize(p), 2)):
            color = color + tj.gather(V, g["harmonics"], tj.arange(U, n) * 9 + k) * basis
        center = m.Array2f(p.x, p.y) * (focal / p.z) + side / 2
        opacity = 1 / (1 + tj.exp(-g["opacity"]))
        return (
            (center, V(c, -b, a) / det, tj.maximum(color, 0), opacity),
            tj.detach(radius),
            tj.detach(p.z),
        )

    def bin_in_tiles(center: Any, radius: Any, depth: Any) -> Any:
        by_depth = U(tj.argsort(depth))
        center, radius = tj.gather(m.Array2f, center, by_depth), tj.gather(F, radius, by_depth)
        low = m.Array2u(tj.clip(tj.floor((center - radius) / 16), 0, tiles))
        size = m.Array2u(tj.clip(tj.ceil((center + radius) / 16), 0, tiles)) - low
        count = size.x * size.y
        offset = tj.prefix_sum(count)
        total = offset[n - 1] + count[n - 1]
        keys, ids, lengths = tj.zeros(U, total), tj.zeros(U, total), tj.zeros(U, tiles * tiles)

        def emit(k: Any) -> Any:
            tile = (low.y + k // tj.maximum(size.x, 1)) * tiles + low.x + k % tj.maximum(size.x, 1)
            tj.scatter(keys, tile, offset + k)
            tj.scatter(ids, by_depth, offset + k)
            tj.scatter_add(lengths, 1, tile)
            return (k + 1,)

        tj.while_loop((tj.zeros(U, n),), lambda k: k < count, emit)
        ids = tj.gather(U, ids, U(tj.argsort(keys)))
        return ids, tj.prefix_sum(lengths), lengths

    def step() -> Any:
        g = {k: type(v)(v) for k, v in start.items()}
        tj.enable_grad(g)
        splats, radius, depth = project(g)
        tj.eval(splats, radius, depth)
        ids, first, lengths = bin_in_tiles(tj.detach(splats[0]), radius, depth)
        tj.eval(ids, first, lengths)
        lane = tj.arange(U, side * side)
        tile = lane // 256
        pixel = (
            m.Array2f(F(tile % tiles * 16 + lane % 16), F(tile // tiles * 16 + lane // 16 % 16))
            + 0.5
        )
        begin = tj.gather(U, first, tile)
        end = begin + tj.gather(U, lengths, tile)

        def blend(splats: Any, image: Any = None, adjoint: Any = None) -> Any:
            replay = adjoint is not None

            def body(i: Any, transmittance: Any, L: Any) -> Any:
                index = tj.gather(U, ids, i)
                with tj.resume_grad(when=replay):
                    center, conic, color, opacity = (tj.gather(type(s), s, index) for s in splats)
                    e = pixel - center
                    power = -0.5 * (conic.x * e.x * e.x + conic.z * e.y * e.y) - conic.y * e.x * e.y
                    alpha = tj.minimum(opacity * tj.exp(power), 0.99)
                    alpha = tj.select(alpha < 1 / 255, 0, alpha)
                    emitted = color * (alpha * transmittance)
                    L = L - tj.detach(emitted) if replay else L + emitted
                    if replay:
                        tj.backward_from(
                            adjoint * (emitted + L * ((1 - alpha) / (1 - tj.detach(alpha))))
                        )
                return i + 1, transmittance * (1 - tj.detach(alpha)), L

            with tj.suspend_grad():
                state = (U(begin), F(1), V(image) if replay else V(0))
                return tj.while_loop(state, lambda i, T, L: (i < end) & (T > 1e-4), body)[2]

        image = blend(splats)
        tj.eval(image)
        flat = tj.detach(splats)
        tj.enable_grad(flat)
        blend(flat, image, 2 * (image - target))
        tj.backward_from(
            sum(tj.sum(s * tj.grad(f), axis=None) for s, f in zip(splats, flat, strict=True))
        )
        return (image.x, *(tj.ravel(tj.grad(v)) for v in g.values()))

    return step


def shared_function(tj: Any, m: Any, calls: int = 400) -> Step:
    """One function of ten sines, called from 400 places, on 16k lanes."""
    x = _floats(m, np.random.default_rng(0).uniform(0, 1, 1 << 14))

    @tj.func
    def f(x: Any) -> Any:
        for i in range(10):
            x = tj.sin(x * 0.9 + 0.1 * i)
        return x

    def step() -> Any:
        y = x
        for _ in range(calls):
            y = f(y + x)
        return (y,)

    return step
