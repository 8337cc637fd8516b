"""Discovery beside simpleoptions, where that runs."""

from simpleoptions.implementations import BetweennessOptionGenerator, EigenoptionGenerator

import gym_options as go
from benchmarks.learning import their_rooms
from benchmarks.timing import alone, best_times, make, race, rooms


def rows():
    for name, env in (
        ("Four Rooms", make("FourRooms", slip=0)),
        ("1,000 states", rooms(1000, slip=0)),
    ):
        # They learn each option's policy. 10,000 steps for one is the least that covers its region.
        finder = BetweennessOptionGenerator(8, 100, 1.0, 0.2, 0.99, 10_000, 200, 0.0)
        peers = {
            "betweenness_options": lambda env=env, finder=finder: finder.generate_options(
                their_rooms(env.unwrapped), False
            ),
            "eigenoptions": lambda env=env: EigenoptionGenerator(4, 0.9).generate_options(
                their_rooms(env.unwrapped)
            ),
        }
        for method, theirs in peers.items():

            def ours(env=env, method=method):
                return getattr(go, method)(env, 8)

            try:
                yield race(f"`{method}`, 8, {name}", ours, "simpleoptions", theirs, 10)
            except (AttributeError, KeyError, TypeError) as error:
                path, seconds, *_ = alone(f"`{method}`, 8, {name}", *best_times(ours))
                yield path, seconds, f"simpleoptions raises {type(error).__name__}", "", "", ""

    env = rooms(10_000)
    for method, arguments in (
        ("betweenness_options", ()),
        ("eigenoptions", (8,)),
        ("covering_options", (8,)),
        ("louvain_options", ()),
    ):
        (seconds,) = best_times(
            lambda method=method, arguments=arguments: getattr(go, method)(env, *arguments)
        )
        yield alone(f"`{method}`, 10,000 states", seconds, 10)
    large = rooms(250_000)
    for method in (go.eigenoptions, go.covering_options):
        yield alone(
            f"`{method.__name__}`, 8, 250,000 states",
            *best_times(lambda method=method: method(large, 8)),
            60,
        )
