"""GraphicsMagick: a command blurs, turns and shrinks a picture. Each step is a new process."""

import subprocess

import numpy as np

from . import Result, Step, random_array


def conversion(side: int) -> Step:
    pixels = (255 * random_array(side, side, 3)).astype(np.uint8).tobytes()
    command = f"gm convert -size {side}x{side} -depth 8 rgb:- -blur 0x2 -rotate 90 -resize 60% rgb:-".split()

    def step() -> Result:
        return np.frombuffer(subprocess.check_output(command, input=pixels), np.uint8)

    return step


def small() -> Step:
    return conversion(side=160)


def large() -> Step:
    return conversion(side=700)
