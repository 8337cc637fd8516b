"""The tabular learners beside simpleoptions, with the same hallway options in the same rooms."""

import random
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import simpleoptions
from simpleenvs.envs.discrete_rooms.rooms import DiscreteRoomEnvironment

import gym_options as go
from benchmarks.timing import alone, best_times, make, race

PEER_STEPS = 20_000
# simpleenvs numbers its actions up, down, left, right.
THEIR_ACTIONS = (0, 3, 1, 2)


def their_rooms(world):
    scene = world.scene
    symbols = np.select([scene.walls, scene.starts, scene.goals], list("#SG"), ".")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rooms.txt"
        path.write_text("\n".join(map(" ".join, symbols)))
        return DiscreteRoomEnvironment(str(path), movement_penalty=0)


class Hallway(simpleoptions.BaseOption):
    def __init__(self, option, world, primitives):
        states = option.initiation.states.tolist()
        self.moves = {world.cell_of(s): primitives[THEIR_ACTIONS[option.policy(s)]] for s in states}
        self.room = {world.cell_of(s) for s in states if not option.termination(s)}
        self.number = hash(option.name)

    def initiation(self, state):
        return state in self.moves

    def policy(self, state, test=False):
        return self.moves[state]

    def termination(self, state):
        return state not in self.room

    def __hash__(self):
        return self.number


class SmdpOnly(simpleoptions.OptionAgent):
    def intra_option_learn(self, *_):
        """Their agent makes both kinds of update. To be fair to it, this one makes one."""


class IntraOptionOnly(simpleoptions.OptionAgent):
    def macro_q_learn(self, *_):
        """And this one makes only the other."""


def their_learning(agent, env):
    peer = their_rooms(env.unwrapped)
    primitives = [simpleoptions.PrimitiveOption(action, peer) for action in range(4)]
    peer.set_options([*primitives, *(Hallway(x, env.unwrapped, primitives) for x in env.options)])

    def call():
        agent(peer, epsilon=0.1, gamma=0.99).run_agent(1, PEER_STEPS, verbose_logging=False)
        return PEER_STEPS

    return call


def q_learning(step, q):
    best = -np.inf if len(step.next_actions) else 0.0
    for action in step.next_actions:
        best = max(best, q[step.next_state, action])
    here = step.state, step.action
    q[here] += step.alpha * (step.reward + step.discount * best - q[here])


def plain_dyna(env, planning_steps=10):
    """Sutton and Barto's Dyna-Q for sure moves, in plain Python with lists."""
    q = [[0.0] * 4 for _ in range(env.observation_space.n)]
    model, tried = {}, []
    state, _ = env.reset(seed=0)
    for _ in range(PEER_STEPS):
        best = [action for action in range(4) if q[state][action] == max(q[state])]
        action = random.randrange(4) if random.random() < 0.1 else random.choice(best)
        reached, reward, terminated, truncated, _ = env.step(action)
        if (state, action) not in model:
            tried.append((state, action))
        model[state, action] = reward, reached
        for s, a in [(state, action), *random.choices(tried, k=planning_steps)]:
            reward, after = model[s, a]
            q[s][a] += 0.1 * (reward + 0.95 * max(q[after]) - q[s][a])
        state = env.reset()[0] if terminated or truncated else reached
    return PEER_STEPS


def learning(learner, env, *arguments, steps=2_000_000, **settings):
    return lambda: learner(env, *arguments, steps=steps, seed=0, progress=False, **settings).steps


def playing_itself(steps=100_000):
    go.self_play("TicTacToe", steps=steps, seed=0)
    return steps


def rows():
    env = make("FourRoomsOptions", slip=0)
    no_model = go.OptionWrapper(gym.wrappers.TransformReward(env.env, float), env.options)
    limited = make("FourRoomsOptions", slip=0, max_episode_steps=25)
    smdp = "simpleoptions, SMDP updates", their_learning(SmdpOnly, env)
    intra = "simpleoptions, intra-option updates", their_learning(IntraOptionOnly, env)
    # The peer explores as much.
    matched = partial(learning, epsilon=0.1)
    races = [
        ("`smdp_q_learning`", matched(go.smdp_q_learning, env), smdp, 200),
        (
            "`smdp_q_learning` with no model",
            matched(go.smdp_q_learning, no_model, steps=PEER_STEPS),
            smdp,
            2,
        ),
        ("`intra_option_q_learning`", matched(go.intra_option_q_learning, env), intra, 100),
        (
            "`intra_option_q_learning` with no model",
            matched(go.intra_option_q_learning, no_model, steps=PEER_STEPS),
            intra,
            2,
        ),
        ("`learn_with_rule`, Q-learning", matched(go.learn_with_rule, env, q_learning), smdp, 2),
    ]
    for name, ours, peer, target in races:
        yield race(name, ours, *peer, target)
    unmatched = {
        "`smdp_q_learning` with slips": learning(go.smdp_q_learning, make("FourRoomsOptions")),
        "`smdp_q_learning` under a time limit of 25": learning(go.smdp_q_learning, limited),
        "`smdp_q_learning`, Office's patrol": learning(
            go.smdp_q_learning, make("OfficeOptions", task="patrol")
        ),
        "`smdp_sarsa`": learning(go.smdp_sarsa, env),
        "`smdp_model_learning`": learning(go.smdp_model_learning, env),
        "`intra_option_model_learning`": learning(go.intra_option_model_learning, env),
        "`subgoal_learning`, 8 subgoals": learning(go.subgoal_learning, env, env.options),
        "`option_critic`": learning(go.option_critic, env.env),
        "`self_play`, a move": playing_itself,
    }
    for name, ours in unmatched.items():
        yield alone(name, *best_times(ours))
    maze = make("DynaMaze")
    yield race(
        "`smdp_dyna`, a step with 10 planning steps",
        learning(go.smdp_dyna, maze, steps=500_000),
        "Dyna-Q in plain Python",
        lambda: plain_dyna(maze),
        None,
    )
    study = make("FourRoomsOptions"), [go.smdp_q_learning, go.intra_option_q_learning]
    yield alone(
        "`run_experiment`, 2 learners × 30 seeds × 1,000 episodes",
        *best_times(lambda: go.run_experiment(*study, episodes=1000)),
        1,
    )
