"""The README's first screen, run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

README = (Path(__file__).parents[3] / "README.md").read_text()


def test_the_quick_start_gives_a_training_set(tmp_path):
    (commands,) = re.findall(r"```sh\n\. \.venv/bin/activate\n(.*?)```", README, re.DOTALL)
    (script,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    subprocess.run(
        ["bash", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "shop", text=True
    )

    assert (tmp_path / "shop" / "train.parquet").exists()
    assert "[1000 rows x 6 columns]" in printed
