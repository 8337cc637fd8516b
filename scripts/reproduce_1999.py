"""Redo the experiments of Sutton, Precup and Singh (1999), and write figures and a table."""

import argparse
from functools import partial
from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import EngFormatter

import gym_options as go
from gym_options.plots.curves import line_styles

RUNS = 30
GOALS = {"goal 1": (7, 9), "goal 2": (9, 9)}
DIFFERENCES = """
Where this differs from the paper:

- The goal pays on entering and not on leaving, so values are the paper's divided by γ.
- Option models here see the goal, so early sweeps reach more states than in its Figure 5.
- The reward noise is ±0.1 with equal chances, which has the paper's standard deviation.
- Value learning uses goal 1's own reward, α = 1/32, 10 runs, and random options as well as
  random primitives, so that SMDP Q-learning can be shown beside it.
- The interrupted mass task takes one step more than the paper reports.
"""


def four_rooms(actions="A+H", **settings):
    """A stands for the primitives and H for the hallway options."""
    env = gym.make("gym_options/FourRooms-v0", gamma=0.9, max_episode_steps=-1, **settings)
    if actions == "A":
        return env
    return go.OptionWrapper(env, go.hallway_options, primitives="A" in actions)


def planning(folder):
    figure, axes = plt.subplots(3, 4, figsize=(11, 7.5), layout="constrained")
    reached = []
    for row, (goal, actions) in zip(
        axes, [("goal 1", "A"), ("goal 1", "H"), ("goal 2", "A+H")], strict=True
    ):
        env = four_rooms(actions, goal=GOALS[goal])
        go.plot_sweeps(env, 4, axes=row)
        row[0].set_ylabel(f"{goal}, {actions}")
        reached.append(int((go.value_iteration(env, sweeps=2).values > 0).sum()))
    figure.savefig(folder / "planning.png")
    yield (
        "Planning",
        "Options plan room by room, primitives cell by cell",
        f"2 sweeps to goal 1 reach {reached[1]} states with H and {reached[0]} with A",
    )


def smdp_q_learning(folder):
    figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    alphas = {("goal 1", "H"): 1 / 16, ("goal 2", "A+H"): 1 / 4}
    for ax, (goal, cell) in zip(axes, GOALS.items(), strict=True):
        runs = {}
        for actions in ("A", "H", "A+H"):
            settings = {"alpha": alphas.get((goal, actions), 1 / 8), "epsilon": 0.1}
            env = four_rooms(actions, goal=cell)
            agents = {actions: go.smdp_q_learning}
            runs |= go.run_experiment(env, agents, seeds=RUNS, episodes=10_000, **settings).runs
        experiment = go.Experiment(runs)
        go.plot_curves(experiment, smooth=1, ax=ax).set(xscale="log", title=goal)
        curves = experiment.curves()
        first = ", ".join(f"{name} {x.mean[0]:.0f}" for name, x in curves.items())
        last = ", ".join(f"{name} {x.mean[-1000:].mean():.1f}" for name, x in curves.items())
        claim = "Options help from the first episode"
        if goal == "goal 2":
            claim += "; H alone ends worst"
        yield (
            f"SMDP Q-learning, {goal}",
            claim,
            f"Steps in the first episode: {first}. In the last 1000: {last}",
        )
    figure.savefig(folder / "smdp_q_learning.png")


def with_random_rewards(rooms, seed):
    """A mean reward from U[−1, 0] for each state and action, with noise of deviation 0.1."""
    mdp = rooms.unwrapped.mdp
    transitions = np.zeros((mdp.n_states, mdp.n_actions, mdp.n_states))
    for state, choices in rooms.unwrapped.P.items():
        for action, outcomes in choices.items():
            for probability, successor, _, _ in outcomes:
                transitions[state, action, successor] += probability
    means = np.random.default_rng(seed).uniform(-1, 0, transitions.shape[:2])
    noisy = [(0.5, means - 0.1), (0.5, means + 0.1)]
    model = go.FiniteMDP.from_arrays(transitions, noisy, initial=mdp.initial)
    return go.FiniteMDPEnv(model, gamma=0.9)


def error_curve(learn, error, marks):
    run = None
    for steps in np.diff(marks, prepend=0):
        run = learn(steps=steps, resume=run, progress=False)
        yield error(run)


def draw_errors(ax, marks, curves, label):
    for (name, errors), style in zip(curves.items(), line_styles(), strict=False):
        ax.plot(marks, errors, label=name, **style)
    ax.set(xlabel="primitive steps", ylabel=label, ylim=0)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.legend(frameon=False)


def model_learning(folder):
    rooms = four_rooms(goal=[])
    marks = np.linspace(0, 200_000, 11, dtype=int)
    learners = {"SMDP": go.smdp_model_learning, "intra-option": go.intra_option_model_learning}
    errors = {name: [] for name in learners}
    for seed in range(RUNS):
        env = go.OptionWrapper(with_random_rewards(rooms, seed), rooms.options)
        exact = go.option_models(env)[4:]

        def error(run, exact=exact):
            pairs = list(zip(run.models[4:], exact, strict=True))
            rewards = np.concatenate([abs(a.reward - b.reward) for a, b in pairs])
            states = np.concatenate(
                [abs(a.transition - b.transition).sum(axis=1) for a, b in pairs]
            )
            return rewards.mean(), states.mean()

        for name, learner in learners.items():
            learn = partial(learner, env, seed=seed, alpha=1 / 4)
            errors[name].append(list(error_curve(learn, error, marks)))
    means = {name: np.mean(table, axis=0) for name, table in errors.items()}
    figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    for column, label in enumerate(("mean error of the rewards", "mean error of the transitions")):
        draw_errors(axes[column], marks, {name: x[:, column] for name, x in means.items()}, label)
    figure.savefig(folder / "model_learning.png")
    ours = ", ".join(f"{name} {x[2, 0]:.2f} and {x[2, 1]:.3f}" for name, x in means.items())
    yield (
        "Model learning",
        "Intra-option learning is faster",
        f"Errors of rewards and transitions after {marks[2]:,} steps: {ours}",
    )


def value_learning(folder):
    env = four_rooms(goal=GOALS["goal 1"], start=[])
    marks = np.linspace(0, 1_000_000, 21, dtype=int)
    plan = go.solve(env)
    is_option = np.isfinite(plan.q) & (np.arange(12) >= 4)

    def error(run):
        return abs(run.q[is_option] - plan.q[is_option]).mean()

    learners = {"SMDP": go.smdp_q_learning, "intra-option": go.intra_option_q_learning}
    means = {}
    for name, learner in learners.items():
        learns = (
            partial(learner, env, seed=seed, epsilon=1, alpha=1 / 32) for seed in range(RUNS // 3)
        )
        means[name] = np.mean([list(error_curve(learn, error, marks)) for learn in learns], axis=0)
    figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
    draw_errors(ax, marks, means, "mean error of the options' values")
    figure.savefig(folder / "value_learning.png")
    ours = ", ".join(f"{name} {x[4]:.3f}" for name, x in means.items())
    yield (
        "Value learning",
        "Intra-option learning finds the options' values off-policy",
        f"Error after {marks[4]:,} steps: {ours}; it ends at {means['intra-option'][-1]:.3f}",
    )


def subgoal_learning(folder):
    rooms = four_rooms(goal=[])
    marks = np.linspace(0, 100_000, 21, dtype=int)
    models = go.option_models(rooms)[4:]
    exact = [
        x.transition[:, o.subgoal.states].sum(axis=1)
        for x, o in zip(models, rooms.options, strict=True)
    ]

    def error(run):
        gaps = [
            q[x.states].max(axis=1) - best for q, x, best in zip(run.q, models, exact, strict=True)
        ]
        return np.sqrt(np.mean(np.concatenate(gaps) ** 2))

    learns = (
        partial(go.subgoal_learning, rooms.env, rooms.options, seed=seed, alpha=0.1)
        for seed in range(RUNS)
    )
    mean = np.mean([list(error_curve(learn, error, marks)) for learn in learns], axis=0)
    figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
    draw_errors(ax, marks, {"all eight subgoals": mean}, "RMS error of the subgoal values")
    figure.savefig(folder / "subgoal_learning.png")
    yield (
        "Subgoal learning",
        "All eight options are learned at once from random actions",
        f"The RMS error falls from {mean[0]:.2f} to {mean[-1]:.3f} in {marks[-1]:,} steps",
    )


def push(observation, target):
    position, velocity = observation
    velocity += 0.01 * (target - position) - 0.175 * velocity
    return np.array([position + velocity, velocity])


def rests_at(target, observation):
    return abs(observation[0] - target) < 1e-4 and abs(observation[1]) < 1e-4


class Mass(gym.Env):
    """Action a pulls a mass toward a + 1. The episode ends when it is at rest at 2."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(-10, 10, (2,), float)

    def reset(self, *, seed=None, options=None):
        self.state = np.zeros(2)
        return self.state.copy(), {}

    def step(self, action):
        self.state = push(self.state, action + 1)
        return self.state.copy(), -1.0, rests_at(2, self.state), False, {}


def steps_to_finish(observation, targets):
    """The cost of coming to rest at each target in turn, which is an option's value here."""
    steps = 0
    for target in targets:
        while not rests_at(target, observation):
            observation = push(observation, target)
            steps += 1
    return steps


def mass_task(folder):
    options = [
        go.Option(0, partial(rests_at, 1), name="to 1"),
        go.Option(1, partial(rests_at, 2), lambda x: x[0] > 0.5, name="to 2"),
    ]

    def switching_is_better(x, action):
        return action == 0 and x[0] > 0.5 and steps_to_finish(x, [2]) < steps_to_finish(x, [1, 2])

    figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
    steps = []
    rules = {"to the end": None, "interrupted": switching_is_better}
    for (name, rule), style in zip(rules.items(), line_styles(), strict=False):
        env = go.OptionWrapper(
            Mass(), options, gamma=1, primitives=False, interrupt=rule, record_trajectory=True
        )
        env.reset()
        path = [step.observation for action in (0, 1) for step in env.step(action)[4]["trajectory"]]
        ax.plot(*np.transpose(path), label=f"{name}: {len(path)} steps", **style)
        steps.append(len(path))
    ax.set(xlabel="position", ylabel="velocity")
    ax.legend(frameon=False)
    figure.savefig(folder / "mass_task.png")
    yield (
        "Moving a mass to a target with two options that each come to rest",
        "Over 200 steps, and 121 with interruption",
        "{} steps, and {} with interruption".format(*steps),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("results"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    rows = [("Experiment", "The paper", "Here"), ("---",) * 3]
    for experiment in (
        planning,
        smdp_q_learning,
        model_learning,
        value_learning,
        subgoal_learning,
        mass_task,
    ):
        rows += experiment(folder)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows) + DIFFERENCES
    (folder / "table.md").write_text(table, encoding="utf-8")
    print(table + f"\nThe figures are in {folder}.")


if __name__ == "__main__":
    main()
