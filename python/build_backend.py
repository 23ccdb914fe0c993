"""Lets pip build the wheel from a checkout or a git URL. That needs Rust; `cargo xtask wheel` does the work."""

import subprocess
from pathlib import Path


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    command = ["cargo", "xtask", "wheel", "--into", wheel_directory]
    wheel = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Path(wheel.strip()).name
