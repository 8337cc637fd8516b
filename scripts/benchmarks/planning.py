"""Planners beside QuantEcon's `DiscreteDP`. Both sides start from their own arrays."""

import gymnasium as gym
import numpy as np
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse

import gym_options as go
from benchmarks.timing import alone, best_times, make, maze, race, random_arrays, random_mdp, rooms

LIMIT = {"epsilon": 2e-6, "max_iter": 10**6}


def peer_of(env, gamma=None):
    """A call that makes the same problem in QuantEcon, with one more state for the end."""
    mdp = go.FiniteMDP.from_env(env)
    probability, next_state, reward, terminated = mdp.outcomes
    size = mdp.n_states
    n_rows = mdp.available.size
    entries = (
        np.append(probability, 1),
        np.append(np.where(terminated, size, next_state), size),
        np.append(mdp.offsets, len(reward) + 1),
    )
    transitions = sparse.csr_matrix(entries, shape=(n_rows + 1, size + 1))
    transitions.sum_duplicates()
    rewards = np.append(np.add.reduceat(probability * reward, mdp.offsets[:-1]), 0)
    if not terminated.any():
        # An end that nothing leads to would spoil QuantEcon's stopping rule.
        transitions, rewards = transitions[:-1, :-1], rewards[:-1]
    states, actions = np.divmod(np.arange(len(rewards)), mdp.n_actions)
    return lambda: DiscreteDP(rewards, transitions, gamma or env.unwrapped.gamma, states, actions)


def solving(name, env, target=2, method="mpi"):
    peer = peer_of(env)
    return race(
        f"`solve`, {name}",
        lambda: go.solve(env),
        f"QuantEcon {method}",
        lambda: peer().solve(method, **LIMIT),
        target,
    )


def evaluating(name, env):
    peer = peer_of(env)
    policy = go.solve(env).policy
    theirs = np.pad(policy, (0, peer().num_states - len(policy)))
    return race(
        f"`evaluate`, {name}",
        lambda: go.evaluate(env, policy),
        "QuantEcon",
        lambda: peer().evaluate_policy(theirs),
    )


def dense_models(env, options):
    """The textbook way: one dense S × S solve for each option."""
    world = env.unwrapped
    for option in options:
        step = np.zeros((world.nS, world.nS))
        stop = np.ones(world.nS)
        for state in option.initiation.states.tolist():
            stop[state] = option.termination(state)
            for chance, successor, _, ends in world.P[state][option.policy(state)]:
                step[state, successor] += world.gamma * chance * (not ends)
        np.linalg.solve(np.eye(world.nS) - step * (1 - stop), step * stop)


def rows():
    yield solving("rooms, 1,000 states", rooms(1000), 1)
    yield solving("rooms, 100,000 states", rooms(100_000), 3)
    yield solving("rooms, 1,000,000 states", rooms(1_000_000), 3)
    yield solving("rooms, 10,000 states, γ = 0.9999", rooms(10_000, gamma=0.9999))
    yield solving("random, 1,000 × 4 × 5 successors", random_mdp(1000), 1)
    yield solving("random, 100,000 × 4 × 5", random_mdp(100_000), 1)
    yield solving(
        "random, 10,000 × 10 × 10, γ = 0.9999", random_mdp(10_000, 10, 10, gamma=0.9999), 1
    )
    yield solving(
        "corridor of 5,000, γ = 0.9999",
        make("GridWorld", layout=["S" + "." * 4998 + "G"], slip=0.2, gamma=0.9999),
    )
    yield solving(
        "open field, 300 × 300",
        make("GridWorld", layout=np.zeros((300, 300)), goal=(150, 9), slip=0.2, step_reward=-1),
    )
    yield solving(
        "maze, 45,000 states", make("GridWorld", layout=maze(150), goal=(299, 299), slip=0.1)
    )
    yield solving("Taxi", make("TaxiOptions").env)

    env = rooms(10_000)
    peer = peer_of(env)
    policy = go.solve(env).policy
    pairs = {
        "value_iteration": (lambda: go.value_iteration(env), lambda: peer().solve("vi", **LIMIT)),
        "policy_iteration": (
            lambda: go.policy_iteration(env),
            lambda: peer().solve("pi", max_iter=1000),
        ),
        "evaluate": (
            lambda: go.evaluate(env, policy),
            lambda: peer().evaluate_policy(np.append(policy, 0)),
        ),
        "finite_horizon": (
            lambda: go.finite_horizon(env, 200),
            lambda: backward_induction(peer(), 200),
        ),
        "lookahead": (lambda: go.lookahead(env, 199), lambda: backward_induction(peer(), 200)),
    }
    for name, (ours, theirs) in pairs.items():
        yield race(f"`{name}`, rooms, 10,000 states", ours, "QuantEcon", theirs)
    field = make("GridWorld", layout=np.zeros((100, 100)), goal=(50, 9), slip=0.2, step_reward=-1)
    for name, other in (
        ("open field, 100 × 100", field),
        ("random, 1,000 × 4 × 5", random_mdp(1000)),
    ):
        yield evaluating(name, other)
    patient = peer_of(env, 0.9999)
    yield race(
        "`average_reward`, rooms, 10,000 states",
        lambda: go.average_reward(env),
        "QuantEcon pi, γ = 0.9999",
        lambda: patient().solve("pi", max_iter=1000),
        None,
    )

    small = rooms(1000)
    options = go.hallway_options(small)

    def fresh_models():
        return go.option_models(go.OptionWrapper(rooms(1000), options))

    yield race(
        "`option_models`, 10 rooms",
        fresh_models,
        "dense solves in numpy",
        lambda: dense_models(small, options),
    )
    large = make("Rooms", rooms=900, room_size=8, slip=1 / 3)
    yield alone(
        "`hallway_options` and their models, 900 rooms",
        *best_times(lambda: go.option_models(go.OptionWrapper(large, go.hallway_options))),
        10,
    )
    arrays = random_arrays(100_000)
    yield alone(
        "`from_arrays`, 2,000,000 outcomes", *best_times(lambda: go.FiniteMDP.from_arrays(*arrays))
    )
    yield alone(
        "`from_env` with its check, FrozenLake8x8",
        *best_times(lambda: go.FiniteMDP.from_env(gym.make("FrozenLake8x8-v1"))),
    )
