"""How many seeds of `self_play` give an agent that no line of play beats, by its budget."""

import time

import numpy as np

from gym_options import TicTacToe, self_play, solve, start_value

SEEDS = 50
BUDGETS = (25_000, 50_000, 100_000, 200_000)


def main() -> None:
    game = TicTacToe(player="random")
    print("| Steps | Unbeatable agents | Reward against the random opponent | Seconds |")
    print("| --- | --- | --- | --- |")
    for steps in BUDGETS:
        unbeaten, rewards, seconds = 0, [], []
        for seed in range(SEEDS):
            start = time.process_time()
            agent = self_play(game, steps=steps, seed=seed)
            seconds.append(time.process_time() - start)
            unbeaten += solve(TicTacToe(player="random", opponent=agent)).start_value <= 0
            rewards.append(start_value(game, agent))
        figures = f"{np.mean(rewards):.3f} | {np.mean(seconds):.2f}"
        print(f"| {steps:,} | {unbeaten} of {SEEDS} | {figures} |", flush=True)
    print(f"The best reward is {solve(game).start_value:.3f}.")


if __name__ == "__main__":
    main()
