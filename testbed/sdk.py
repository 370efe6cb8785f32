"""Builds a C++ program against the installed SDK, as a user would."""

import subprocess
from pathlib import Path

import featurewell


def build(source: Path, folder: Path, *options: str) -> None:
    found_in = f"-Dfeaturewell_DIR={featurewell.cmake_dir()}"
    configure = ["cmake", "-S", str(source), "-B", str(folder), "-G", "Ninja", found_in, *options]
    for command in (configure, ["cmake", "--build", str(folder)]):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
