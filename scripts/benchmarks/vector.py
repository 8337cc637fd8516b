"""`FiniteVectorEnv.step` beside JAX envs whose whole loop is compiled."""

import gymnax
import jax
import numpy as np
import pgx
from pgx.experimental import auto_reset

from benchmarks.timing import make, race
from gym_options import FiniteVectorEnv

STEPS = 200


def recorded(name, size, count_units):
    """A call that replays random available actions, so that choosing them is not timed."""
    envs, random, actions, units = (
        FiniteVectorEnv(make(name), size),
        np.random.default_rng(0),
        [],
        0,
    )
    before, _ = envs.reset(seed=0)
    for _ in range(STEPS):
        masks = envs.action_masks()
        actions.append(((1 + random.random(masks.shape)) * masks).argmax(axis=1))
        after, *_, info = envs.step(actions[-1])
        units, before = units + int(count_units(before, after, info)), after

    def call():
        envs.reset(seed=0)
        for batch in actions:
            envs.step(batch)
        return units

    return call


def compiled_loop(first_state, advance, size):
    @jax.jit
    def loop(state, keys):
        return jax.lax.scan(advance, state, keys)

    keys = jax.random.split(jax.random.PRNGKey(0), STEPS)

    def call():
        jax.block_until_ready(loop(first_state, keys))
        return STEPS * size

    return call


def gymnax_rooms(size):
    env, settings = gymnax.make("FourRooms-misc")
    actions = jax.random.randint(jax.random.PRNGKey(2), (size,), 0, 4)

    def advance(state, key):
        results = jax.vmap(env.step, (0, 0, 0, None))(
            jax.random.split(key, size), state, actions, settings
        )
        return results[1], results[2].sum()

    first = jax.vmap(env.reset, (0, None))(jax.random.split(jax.random.PRNGKey(1), size), settings)[
        1
    ]
    return compiled_loop(first, advance, size)


def pgx_games(size):
    env = pgx.make("tic_tac_toe")
    step = jax.vmap(auto_reset(env.step, env.init))

    def advance(state, key):
        state = step(state, state.legal_action_mask.argmax(axis=1), jax.random.split(key, size))
        return state, state.rewards.sum()

    return compiled_loop(
        jax.vmap(env.init)(jax.random.split(jax.random.PRNGKey(1), size)), advance, size
    )


def primitive_steps(before, after, info):
    return info["steps"].sum() if "steps" in info else len(after)


def moves(before, after, info):
    return np.maximum(abs(after).sum(axis=1) - abs(before).sum(axis=1), 0).sum()


def rows():
    for name, size, target in (
        ("FourRooms", 4096, 4),
        ("FourRoomsOptions", 4096, 4),
        ("FourRoomsOptions", 64, 2),
    ):
        ours = recorded(name, size, primitive_steps)
        yield race(f"primitive step, {size:,} × {name}", ours, "gymnax", gymnax_rooms(size), target)
    yield race(
        "move, 4,096 × TicTacToe", recorded("TicTacToe", 4096, moves), "pgx", pgx_games(4096)
    )
