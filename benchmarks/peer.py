"""What a careful researcher would write instead: the literal losses, autodiff, vmap and diffrax.

Each `*_problem` takes one of our flows for its inputs, and returns `(start, data, prepare, loss,
output)`. `prepare` runs once for each run, inside the timed program.
"""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import poch

from adaptive_features.models.diagonal.fixed_model import FixedFlow
from adaptive_features.models.diagonal.objectives import CorrectedSequence, CosineSamples, Sequence
from adaptive_features.models.directional import noise_field, polynomials, sphere
from adaptive_features.models.directional.index_flow import IndexFlow, Samples
from adaptive_features.models.directional.single_index_model import SingleIndexFlow
from adaptive_features.models.quadratic.flow import QuadraticFlow
from adaptive_features.models.quadratic.losses import SampleLoss
from adaptive_features.models.quadratic.theory import triangle

jax.config.update("jax_enable_x64", True)
EXPLICIT = {"Tsit5": diffrax.Tsit5, "Dopri8": diffrax.Dopri8}
IMPLICIT = {"Kvaerno5": diffrax.Kvaerno5}


def unchanged(data):
    return data


def fixed_basis_problem(flow):
    root, objective, prepare = np.sqrt(flow.coordinates.weights), flow.objective, unchanged
    start = [np.zeros(len(root))]
    if not isinstance(flow, FixedFlow):
        start += [root] + [np.full(len(root), flow.b0)] * (flow.depth > 0)

    def output(layers):
        if len(layers) == 1:
            return root * layers[0]
        return layers[0] * layers[1] * (layers[2] ** flow.depth if flow.depth else 1)

    def loss(layers, data):
        f = output(layers)
        if isinstance(objective, Sequence):
            return jnp.sum((f - data) ** 2) / 2
        if isinstance(objective, CorrectedSequence):
            return f @ data[0] @ f / 2 - data[1] @ f
        return jnp.mean((data[0] @ f - data[1]) ** 2) / 2

    def design(samples):
        k = np.arange(len(root))
        return np.where(k, np.sqrt(2), 1) * jnp.cos(np.pi * samples[0][:, None] * k), samples[1]

    if isinstance(objective, Sequence):
        data = objective.z
    elif isinstance(objective, CorrectedSequence):
        data = objective.gram, objective.correlations
    else:
        data = objective.x, objective.y
        prepare = design if isinstance(objective, CosineSamples) else unchanged
    return start, data, prepare, loss, output


def index_problem(flow):
    (p, d), terms, single = flow.truth.shape, len(flow.link), isinstance(flow, SingleIndexFlow)
    root, degrees, observation = np.sqrt(flow.weights), flow.degrees(), flow.observation
    a, b, _ = polynomials.hermite(terms - 1) if single else polynomials.radial(p, terms - 1)
    points, point_weights = sphere.even_rule(p, terms - 1)

    def unpack(parameters):
        rows = []
        for row in parameters[1]:
            for earlier in rows:
                row = row - (row @ earlier) * earlier
            rows.append(row / jnp.linalg.norm(row))
        return root * parameters[0], jnp.stack(rows)

    def empirical(parameters, samples):
        link, frame = unpack(parameters)
        u = frame[0] @ samples[0] if single else jnp.sum((frame @ samples[0]) ** 2, axis=0) / 2
        previous, current, total = 0.0, 1.0, link[0]
        for r in range(terms - 1):
            previous, current = current, ((u - a[r]) * current - b[r] * previous) / b[r + 1]
            total += link[r + 1] * current
        return jnp.mean((total - samples[1]) ** 2) / 2

    def population(parameters, _):
        link, frame = unpack(parameters)
        angles = points @ frame @ flow.truth.T
        base = angles[:, 0] if single else jnp.sum(angles**2, axis=1)
        overlaps = jnp.stack([base**r @ point_weights for r in range(terms)])
        return link @ link / 2 - link @ (overlaps * flow.link)

    def output(parameters):
        return jnp.append(*unpack(parameters))

    start = np.zeros(terms), flow.start[terms:].reshape(p, d)
    if isinstance(observation, Samples):
        return start, tuple(observation), unchanged, empirical, output
    if not observation.size:
        return start, np.zeros(1), unchanged, population, output

    # ½ Σ (f_m − z_m)² is the population loss minus Σ f_m ε_m. Monomials are gathered by degree.
    exponents = noise_field.exponents(d, degrees[-1])
    rows = [np.flatnonzero(exponents.sum(axis=1) == k) for k in degrees]
    factors = [np.array([np.repeat(range(d), m) for m in exponents[r]], dtype=int) for r in rows]
    scales = (
        np.ones(terms) if single else np.sqrt(poch(p / 2, range(terms)) / poch(0.5, range(terms)))
    )

    def sequence(parameters, noises):
        link, frame = unpack(parameters)
        w, total = points @ frame, link[0] * noises[0][0]
        for r in range(1, terms):
            monomials = w[:, factors[r][:, 0]]
            for column in factors[r].T[1:]:
                monomials *= w[:, column]
            total += link[r] * scales[r] * (point_weights @ monomials @ noises[r])
        return population(parameters, None) - total

    return start, [observation[r] for r in rows], unchanged, sequence, output


def quadratic_problem(flow):
    factors = flow.to_parameters(flow.start).reshape(-1, flow.shape[1])
    objective, (rows, columns, scales) = flow.objective, triangle(flow.shape[0])
    sampled = isinstance(objective, SampleLoss)

    def matrix(layers):
        return layers[1] @ (layers[0].T @ layers[0] / flow.m) @ layers[1].T

    def loss(layers, data):
        if sampled:
            hidden = data[0] @ layers[1]
            predictions = jnp.sum(hidden @ (layers[0].T @ layers[0] / flow.m) * hidden, axis=1)
            return jnp.mean((predictions - data[1]) ** 2) / 2
        network = matrix(layers)
        return jnp.sum((network - data[0]) ** 2) + (network.trace() - data[1]) ** 2 / 2

    def output(layers):
        return jnp.append(
            matrix(layers).trace(), np.sqrt(2) * scales * matrix(layers)[rows, columns]
        )

    data = (objective.x, objective.y) if sampled else (objective.z, objective.z0)
    return (factors[: flow.m], factors[flow.m :]), data, unchanged, loss, output


def batch(flows):
    """The stacked starts and data, and the three functions, which all runs share."""
    problem = fixed_basis_problem
    if isinstance(flows[0], IndexFlow | QuadraticFlow):
        problem = index_problem if isinstance(flows[0], IndexFlow) else quadratic_problem
    problems = [problem(flow) for flow in flows]
    inputs = jax.tree.map(lambda *each: jnp.stack(each), *(each[:2] for each in problems))
    return inputs, problems[0][2:]


def compile_solver(inputs, functions, times, solver, together):
    """A program of the tolerance. It vmaps over `together` runs at a time."""
    prepare, loss, output = functions
    term = diffrax.ODETerm(lambda _, y, data: jax.tree.map(jnp.negative, jax.grad(loss)(y, data)))

    def program(inputs, tolerance):
        def one_run(run):
            start, data = run
            solution = diffrax.diffeqsolve(
                term,
                solver(),
                0.0,
                times[-1],
                None,
                start,
                prepare(data),
                saveat=diffrax.SaveAt(ts=times),
                stepsize_controller=diffrax.PIDController(rtol=tolerance, atol=tolerance / 100),
                adjoint=diffrax.ForwardMode(),
                max_steps=200_000,
                throw=False,
            )
            return jax.vmap(output)(solution.ys)

        return jax.lax.map(one_run, inputs, batch_size=together)

    compiled = jax.jit(program).lower(inputs, np.float64(1)).compile()
    return lambda tolerance: np.asarray(compiled(inputs, np.float64(tolerance)))
