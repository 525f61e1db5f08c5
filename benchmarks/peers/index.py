"""The index models, by autodiff of their literal losses."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import poch

from adaptive_features.models.directional import noise_field, polynomials
from adaptive_features.models.directional.index_flow import Samples
from adaptive_features.models.directional.single_index_model import SingleIndexFlow
from peers import solvers


def peers(flows, times):
    yield from solvers.peers([equations(flow) for flow in flows], times)


def equations(flow):
    (p, d), terms, single = flow.truth.shape, len(flow.link), isinstance(flow, SingleIndexFlow)
    root, observation = np.sqrt(flow.weights), flow.observation
    a, b, _ = polynomials.hermite(terms - 1) if single else polynomials.radial(p, terms - 1)
    points, point_weights = polynomials.even_rule(p, terms - 1)

    def unpack(state):
        rows = []
        for row in state[terms:].reshape(p, -1):
            for earlier in rows:
                row = row - (row @ earlier) * earlier
            rows.append(row / jnp.linalg.norm(row))
        return root * state[:terms], jnp.stack(rows)

    def empirical(state, samples):
        link, frame = unpack(state)
        u = frame[0] @ samples[0] if single else jnp.sum((frame @ samples[0]) ** 2, axis=0) / 2
        previous, current, total = 0.0, 1.0, link[0]
        for r in range(terms - 1):
            previous, current = current, ((u - a[r]) * current - b[r] * previous) / b[r + 1]
            total += link[r + 1] * current
        return jnp.mean((total - samples[1]) ** 2) / 2

    def population(state, truth):
        link, frame = unpack(state)
        angles = points @ frame @ truth.T
        base = angles[:, 0] if single else jnp.sum(angles**2, axis=1)
        overlaps = jnp.stack([base**r @ point_weights for r in range(terms)])
        return link @ link / 2 - link @ (overlaps * flow.link)

    def descending(loss, data):
        velocity = jax.grad(lambda state, data: -loss(state, data))
        return solvers.Equations(
            "autodiff", flow.start, data, velocity, lambda state, _: jnp.append(*unpack(state))
        )

    if isinstance(observation, Samples):
        return descending(empirical, tuple(observation))
    if not observation.size:
        # W stays in the span of W(0) and W*, and the coefficients start as small as d^(−r/2).
        frame = flow.start[terms:].reshape(p, d)
        span = np.linalg.qr(np.concatenate([flow.truth, frame]).T).Q
        return solvers.Equations(
            "autodiff in the span of W(0) and W*",
            np.append(np.zeros(terms), frame @ span),
            (flow.truth @ span, span),
            jax.grad(lambda state, data: -population(state, data[0])),
            lambda state, data: jnp.append(unpack(state)[0], unpack(state)[1] @ data[1].T),
            absolute=1e-5,
        )

    # ½ Σ (f_m − z_m)² is the population loss minus Σ f_m ε_m. Monomials are gathered by degree.
    exponents = noise_field.exponents(d, flow.degrees()[-1])
    rows = [np.flatnonzero(exponents.sum(axis=1) == k) for k in flow.degrees()]
    factors = [np.array([np.repeat(range(d), m) for m in exponents[r]], dtype=int) for r in rows]
    scales = (
        np.ones(terms) if single else np.sqrt(poch(p / 2, range(terms)) / poch(0.5, range(terms)))
    )

    def sequence(state, noises):
        link, frame = unpack(state)
        w, total = points @ frame, link[0] * noises[0][0]
        for r in range(1, terms):
            monomials = w[:, factors[r][:, 0]]
            for column in factors[r].T[1:]:
                monomials *= w[:, column]
            total += link[r] * scales[r] * (point_weights @ monomials @ noises[r])
        return population(state, flow.truth) - total

    return descending(sequence, [observation[r] for r in rows])
