"""The materials of the path tracer in rendering.py."""

import math
from typing import Any


def materials(tj: Any, m: Any, params: Any, share: Any) -> Any:
    """Sixteen pairs of eval(wi, wo, uv, p) -> (f cos, pdf) and sample(wi, uv, p, u, u2) -> (wo,
    weight, delta).
    """
    V, F, B = m.Array3f, m.Float, m.Bool
    inv_pi = 1 / math.pi

    @share
    def noise(p: Any) -> Any:
        """Three octaves of value noise."""
        total = F(0)
        for octave in range(3):
            q = p * (3.0 * 2**octave) + 40.0
            cell = tj.floor(q)
            f, c = q - cell, m.Array3u(cell)
            f = f * f * (3 - 2 * f)

            def corner(x: Any, y: Any, z: Any, c: Any = c) -> Any:
                h = (c.x + x) * 73856093 ^ (c.y + y) * 19349663 ^ (c.z + z) * 83492791
                h = (h ^ (h >> 15)) * 0x2C1B3C6D
                return F((h ^ (h >> 12)) >> 8) * 2.0**-24

            rows = [tj.lerp(corner(0, y, z), corner(1, y, z), f.x) for z in (0, 1) for y in (0, 1)]
            total += (
                tj.lerp(tj.lerp(rows[0], rows[1], f.y), tj.lerp(rows[2], rows[3], f.y), f.z)
                * 0.57
                / 2**octave
            )
        return total

    @share
    def fresnel(cos_i: Any, eta: Any) -> Any:
        eta = tj.select(cos_i >= 0, eta, 1 / eta)
        c = tj.abs(cos_i)
        t = tj.safe_sqrt(1 - (1 - c * c) / (eta * eta))
        s, p = (c - eta * t) / (c + eta * t + 1e-9), (eta * c - t) / (eta * c + t + 1e-9)
        return 0.5 * (s * s + p * p), tj.mulsign(t, -cos_i), eta

    @share
    def conductor(c: Any, eta: Any, k: Any) -> Any:
        c2 = c * c
        s2 = 1 - c2
        t0 = eta * eta - k * k - s2
        ab = tj.safe_sqrt(t0 * t0 + 4 * k * k * eta * eta)
        t2 = 2 * c * tj.safe_sqrt(0.5 * (ab + t0))
        rs = (ab + c2 - t2) / (ab + c2 + t2)
        t3 = ab * c2 + s2 * s2
        return 0.5 * rs * (1 + (t3 - t2 * s2) / (t3 + t2 * s2))

    def color(k: Any) -> Any:
        return tj.gather(V, params["colors"], m.UInt32(k))

    def rough(k: Any) -> Any:
        return tj.gather(F, params["roughness"], m.UInt32(k))

    def image(uv: Any) -> Any:
        return V(params["texture"].eval(uv))

    def ggx(h: Any, ax: Any, ay: Any) -> Any:
        return 1 / (
            math.pi * ax * ay * tj.square(tj.square(h.x / ax) + tj.square(h.y / ay) + h.z * h.z)
        )

    def beckmann(h: Any, ax: Any, ay: Any) -> Any:
        z2 = tj.maximum(h.z * h.z, 1e-6)
        return tj.exp(-(tj.square(h.x / ax) + tj.square(h.y / ay)) / z2) / (
            math.pi * ax * ay * z2 * z2
        )

    def smith(w: Any, ax: Any, ay: Any) -> Any:
        return 2 / (
            1
            + tj.sqrt(1 + (tj.square(w.x * ax) + tj.square(w.y * ay)) / tj.maximum(w.z * w.z, 1e-8))
        )

    def half_vector(distribution: Any, ax: Any, ay: Any, u2: Any) -> Any:
        s, c = tj.sincos(2 * math.pi * u2.y)
        r = tj.sqrt(u2.x / (1 - u2.x)) if distribution is ggx else tj.sqrt(-tj.log(1 - u2.x))
        return tj.normalize(V(r * c * ax, r * s * ay, 1))

    def cosine(u2: Any) -> Any:
        s, c = tj.sincos(2 * math.pi * u2.y)
        r = tj.sqrt(u2.x)
        return V(r * c, r * s, tj.sqrt(1 - u2.x))

    def reflect(wi: Any, h: Any) -> Any:
        return h * (2 * tj.dot(wi, h)) - wi

    def above(wi: Any, wo: Any) -> Any:
        """Whether both leave the surface, and harmless directions where they do not."""
        ok = (wi.z > 1e-3) & (wo.z > 1e-3)
        return ok, tj.select(ok, wi, V(0, 0, 1)), tj.select(ok, wo, V(0, 0, 1))

    def specular(wi: Any, wo: Any, distribution: Any, ax: Any, ay: Any) -> Any:
        h = tj.normalize(wi + wo)
        d, c = distribution(h, ax, ay), tj.dot(wi, h)
        return d * smith(wi, ax, ay) * smith(wo, ax, ay) / (4 * wi.z), d * h.z / (4 * c), c

    def smooth(evaluate: Any, direction: Any) -> Any:
        def masked(wi: Any, wo: Any, uv: Any, p: Any) -> Any:
            ok, wi, wo = above(wi, wo)
            f, pdf = evaluate(wi, wo, uv, p)
            return tj.select(ok, f, V(0)), tj.select(ok, pdf, 0)

        def sample(wi: Any, uv: Any, p: Any, u: Any, u2: Any) -> Any:
            wo = direction(wi, uv, p, u, u2)
            f, pdf = masked(wi, wo, uv, p)
            return wo, tj.select(pdf > 1e-9, f / pdf, 0), pdf, B(False)

        return masked, sample

    def delta(sample: Any) -> Any:
        return lambda wi, wo, uv, p: (V(0), F(0)), lambda *a: (*sample(*a), F(1), B(True))

    def lambert(albedo: Any) -> Any:
        return smooth(
            lambda wi, wo, uv, p: (albedo(uv, p) * (wo.z * inv_pi), wo.z * inv_pi),
            lambda wi, uv, p, u, u2: cosine(u2),
        )

    def oren_nayar(k: Any) -> Any:
        def evaluate(wi: Any, wo: Any, uv: Any, p: Any) -> Any:
            s2 = tj.square(rough(k) * 2)
            s = tj.dot(wi, wo) - wi.z * wo.z
            shape = (
                1
                - 0.5 * s2 / (s2 + 0.33)
                + 0.45 * s2 / (s2 + 0.09) * tj.maximum(s, 0) / tj.maximum(wi.z, wo.z)
            )
            return color(k) * (shape * wo.z * inv_pi * (0.6 + 0.4 * noise(p))), wo.z * inv_pi

        return smooth(evaluate, lambda wi, uv, p, u, u2: cosine(u2))

    def metal(
        k: Any, distribution: Any, stretch: Any, eta: Any, kappa: Any, scratched: bool = False
    ) -> Any:
        def alpha(p: Any) -> Any:
            a = rough(k) * (0.6 + noise(p * 2)) if scratched else rough(k)
            return a * stretch, a / stretch

        def evaluate(wi: Any, wo: Any, uv: Any, p: Any) -> Any:
            f, pdf, c = specular(wi, wo, distribution, *alpha(p))
            return color(k) * conductor(c, V(eta), V(kappa)) * f, pdf

        return smooth(
            evaluate, lambda wi, uv, p, u, u2: reflect(wi, half_vector(distribution, *alpha(p), u2))
        )

    def plastic(k: Any, albedo: Any, distribution: Any = ggx) -> Any:
        def evaluate(wi: Any, wo: Any, uv: Any, p: Any) -> Any:
            f, pdf, c = specular(wi, wo, distribution, rough(k), rough(k))
            through = (1 - fresnel(wi.z, F(1.5))[0]) * (1 - fresnel(wo.z, F(1.5))[0])
            f = albedo(uv, p) * (through * wo.z * inv_pi) + f * fresnel(c, F(1.5))[0]
            return f, 0.3 * pdf + 0.7 * wo.z * inv_pi

        def direction(wi: Any, uv: Any, p: Any, u: Any, u2: Any) -> Any:
            return tj.select(
                u < 0.3, reflect(wi, half_vector(distribution, rough(k), rough(k), u2)), cosine(u2)
            )

        return smooth(evaluate, direction)

    def principled(k: Any) -> Any:
        def evaluate(wi: Any, wo: Any, uv: Any, p: Any) -> Any:
            base, a, metallic = color(k) * image(uv), rough(k), noise(p)
            f, pdf, c = specular(wi, wo, ggx, a, a)
            coat, coat_pdf, _ = specular(wi, wo, ggx, F(0.15), F(0.15))

            def schlick(c: Any) -> Any:
                return tj.power(1 - tj.minimum(c, 1), 5)

            retro = 0.5 + 2 * a * c * c
            diffuse = (1 + (retro - 1) * schlick(wi.z)) * (1 + (retro - 1) * schlick(wo.z)) * inv_pi
            f0 = tj.lerp(V(0.04), base, metallic)
            f = (base * diffuse + 0.2 * schlick(c)) * ((1 - metallic) * wo.z) + (
                f0 + (1 - f0) * schlick(c)
            ) * f
            return f + 0.25 * coat * fresnel(c, F(1.5))[
                0
            ], 0.4 * pdf + 0.1 * coat_pdf + 0.5 * wo.z * inv_pi

        def direction(wi: Any, uv: Any, p: Any, u: Any, u2: Any) -> Any:
            a = tj.select(u < 0.4, rough(k), 0.15)
            return tj.select(u < 0.5, reflect(wi, half_vector(ggx, a, a, u2)), cosine(u2))

        return smooth(evaluate, direction)

    def blend(a: Any, b: Any) -> Any:
        def evaluate(wi: Any, wo: Any, uv: Any, p: Any) -> Any:
            (fa, pa), (fb, pb) = a[0](wi, wo, uv, p), b[0](wi, wo, uv, p)
            return tj.lerp(fa, fb, noise(p * 0.5)), 0.5 * (pa + pb)

        def direction(wi: Any, uv: Any, p: Any, u: Any, u2: Any) -> Any:
            return tj.select(
                u < 0.5, a[1](wi, uv, p, 2 * u, u2)[0], b[1](wi, uv, p, 2 * u - 1, u2)[0]
            )

        return smooth(evaluate, direction)

    def mirror(wi: Any, uv: Any, p: Any, u: Any, u2: Any) -> Any:
        return V(-wi.x, -wi.y, wi.z), conductor(tj.abs(wi.z), V(0.2, 0.9, 1.1), V(3.9, 2.4, 2.1))

    def glass(alpha: Any) -> Any:
        def sample(wi: Any, uv: Any, p: Any, u: Any, u2: Any) -> Any:
            h = half_vector(ggx, alpha, alpha, u2) if alpha else V(0, 0, 1)
            c = tj.dot(wi, h)
            r, cos_t, eta = fresnel(c, F(1.5))
            wo = tj.select(u < r, reflect(wi, h), h * (c / eta + cos_t) - wi / eta)
            return wo, V(smith(wo, alpha, alpha) * 0.95)

        return sample

    def thin(wi: Any, uv: Any, p: Any, u: Any, u2: Any) -> Any:
        r = fresnel(tj.abs(wi.z), F(1.4))[0]
        return tj.select(u < 2 * r / (1 + r), V(-wi.x, -wi.y, wi.z), -wi), V(0.9, 1, 0.9)

    def marble(uv: Any, p: Any) -> Any:
        return color(12) * (0.6 + 0.4 * tj.sin(6 * p.x + 8 * noise(p)))

    def checker(uv: Any, p: Any) -> Any:
        odd = (m.UInt32(uv.x * 8 + 8) + m.UInt32(uv.y * 8 + 8)) & 1
        return tj.select(odd == 1, color(11), image(uv))

    gold, copper = ((0.14, 0.37, 1.44), (3.98, 2.38, 1.6)), ((0.2, 0.92, 1.1), (3.9, 2.45, 2.14))
    return [
        lambert(lambda uv, p: color(0)),
        lambert(lambda uv, p: image(uv)),
        oren_nayar(2),
        delta(mirror),
        metal(4, ggx, 1.0, *gold),
        metal(5, beckmann, 1.0, *copper, scratched=True),
        metal(6, ggx, 1.6, *copper, scratched=True),
        delta(glass(0.0)),
        delta(glass(0.1)),
        delta(thin),
        plastic(10, lambda uv, p: color(10) * noise(p), beckmann),
        plastic(11, checker),
        plastic(12, marble),
        principled(13),
        blend(metal(14, ggx, 1.0, *gold), plastic(14, lambda uv, p: image(uv))),
        blend(principled(15), oren_nayar(15)),
    ]
