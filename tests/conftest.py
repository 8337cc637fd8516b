import os
import shutil
import subprocess
import time

import pytest

os.environ["MPLBACKEND"] = "agg"
# The networks are tiny, and the tests already run in parallel.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Importing QuantEcon starts numba's threads, which would hand their number on to torch.
os.environ.setdefault("NUMBA_NUM_THREADS", "1")
for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
    os.environ.pop(name, None)


@pytest.fixture(scope="module")
def desktop():
    """The environment variables of a virtual screen with a window manager."""
    if not all(map(shutil.which, ("Xvfb", "xdotool", "openbox"))):
        pytest.skip("needs Xvfb, xdotool and openbox")
    quiet = {"stderr": subprocess.DEVNULL}
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        "1366x768x24",
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **quiet) as server:
        variables = {**os.environ, "DISPLAY": ":" + server.stdout.readline().strip()}
        with subprocess.Popen(["openbox"], env=variables, **quiet) as manager:
            for _ in range(100):
                asked = subprocess.run(
                    ["xdotool", "get_desktop"], env=variables, capture_output=True
                )
                if asked.returncode == 0:
                    break
                time.sleep(0.1)
            yield variables
            manager.terminate()
        server.terminate()
