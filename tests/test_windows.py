"""Real windows on a virtual screen, with real key presses and clicks."""

import contextlib
import subprocess
import sys
import time

from PIL import ImageGrab
from worlds import run_python


class Program:
    def __init__(self, desktop, process):
        self.desktop, self.process = desktop, process

    def do(self, *words):
        done = subprocess.run(
            ["xdotool", *map(str, words)],
            env=self.desktop,
            capture_output=True,
            text=True,
            timeout=40,
        )
        return done.stdout.strip()

    def focus(self, title):
        """Wait for a window to open, which gives it the focus."""
        deadline = time.monotonic() + 60
        while self.do("getactivewindow", "getwindowname") != title:
            assert time.monotonic() < deadline and self.process.poll() is None
            time.sleep(0.1)
        self.window = self.do("getactivewindow")
        time.sleep(0.5)

    def click(self, x, y):
        self.do("mousemove", "--window", self.window, x, y, "sleep", 0.1, "click", 1, "sleep", 0.1)

    def colour_at(self, x, y):
        self.do("mousemove", "--window", self.window, x, y)
        place = [int(word[2:]) for word in self.do("getmouselocation").split()[:2]]
        return ImageGrab.grab(xdisplay=self.desktop["DISPLAY"]).getpixel(tuple(place))

    def press_close_button(self):
        self.do("key", "alt+F4")

    def line(self):
        return self.process.stdout.readline().strip()


@contextlib.contextmanager
def running(desktop, *arguments):
    # `timeout` ends a program that hangs, so that a failure cannot block the run.
    command = ["timeout", "120", sys.executable, "-u", *arguments]
    with subprocess.Popen(command, env=desktop, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Program(desktop, process)
            assert process.wait(30) == 0
        finally:
            process.terminate()


def playing(desktop, *arguments):
    return running(desktop, "-m", "gym_options.cli", "play", *arguments)


def test_closing_in_mid_option_ends_the_wait_and_spares_other_windows(desktop):
    code = """
import gymnasium as gym
from gym_options import OptionWrapper, macro
other = gym.make("gym_options/TicTacToe-v0", render_mode="human")
env = gym.make("gym_options/FourRooms-v0", render_mode="human", slip=0)
env = OptionWrapper(env, [macro([0] * 999)])
other.reset(); env.reset()
print(env.step(4)[4]["steps"], env.unwrapped.window_closed)
env.close(); env.close()
other.step(4)
print(other.unwrapped.window_closed)
"""
    with running(desktop, "-c", code) as program:
        program.focus("FourRooms")
        program.press_close_button()
        assert (program.line(), program.line()) == ("999 True", "False")


def test_a_window_outlives_another_library_quitting_pygame(desktop):
    code = """
import gymnasium as gym, gym_options, pygame
env = gym.make("gym_options/FourRooms-v0", render_mode="human")
env.metadata["render_fps"] = 1000
env.reset(); pygame.quit(); env.step(1)
pygame.display.quit(); env.step(2)
cart = gym.make("CartPole-v1", render_mode="human")
cart.reset(); cart.close(); pygame.init(); env.step(1)
print(env.unwrapped.window_closed, pygame.display.get_init())
"""
    assert run_python(code, env=desktop).split()[-2:] == ["False", "True"]


def test_two_windows_show_their_own_frames_and_inputs_with_the_names_of_plain_pygame(desktop):
    code = """
import gym_options.rendering, numpy as np, pygame
for name in ("Window", "window", "FRect", "IS_CE"):  # Only pygame-ce has them.
    vars(pygame).pop(name, None)
from gym_options.rendering.window import Window
windows = Window("first"), Window("second")
for window, colour in zip(windows, [(200, 0, 50), (0, 100, 250)]):
    window.show(np.full((200, 300, 3), colour, np.uint8), fps=1000)
    print(*window.next_input(), *window.held_keys)
    print(*window.next_input(), *window.held_keys)
window.wait(60)
print(*window.take_inputs()[0], windows[0].is_closed)
"""
    with running(desktop, "-c", code) as program:
        for title, colour in [("first", (200, 0, 50)), ("second", (0, 100, 250))]:
            program.focus(title)
            assert program.colour_at(150, 100) == colour
            program.do("keydown", "Left")
            assert program.line() == "left None left"
            program.do("keyup", "Left")
            program.click(30, 40)
            assert program.line() == "(30, 40)"
        program.press_close_button()
        assert program.line() == "escape None False"


def test_playing_a_gridworld_with_keys_and_a_click(desktop):
    with playing(desktop, "FourRooms", "--set", "slip=0") as program:
        assert "Press the key" in program.line()
        program.focus("FourRooms")
        program.do("key", "1")
        program.click(int(9.5 * 43), 48 + int(7.5 * 43))
        program.do("key", "Down", "Down")
        assert program.line() == "goal"
        program.do("key", "r", "2", "sleep", 0.3)
        program.press_close_button()


def test_playing_tic_tac_toe_with_the_mouse(desktop):
    with playing(desktop, "TicTacToe", "--set", "opponent=rules") as program:
        program.line()
        program.focus("TicTacToe")
        for cell in (0, 1, 3):
            program.click(90 + 150 * (cell % 3), 138 + 150 * (cell // 3))
        assert program.line() == "you lose"
        program.do("key", "Escape")
