"""The picture of docs/mdps.md."""

from matplotlib.figure import Figure

import gym_options as go

RULES = {
    "term": {"study": [(1, "ready", -2)], "party": [(1, "behind", 1)]},
    "ready": {"sit": [(0.9, "pass", 10), (0.1, "fail", 0)]},
    "behind": {"sit": [(0.4, "pass", 10), (0.6, "fail", 0)], "cram": [(1, "ready", -4)]},
}


def student_mdp() -> Figure:
    mdp = go.FiniteMDP.from_rules("term", RULES, terminal={"pass", "fail"})
    env = go.FiniteMDPEnv(mdp, gamma=1)
    return go.plot_mdp(env, go.solve(env)).figure
