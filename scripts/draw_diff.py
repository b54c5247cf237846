"""Prints the README's picture as SVG: what `veridelta diff` shows of the tutorial's files, in colour."""

import io
import os
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

FOLDER = Path(__file__).parents[1] / "examples" / "tutorial"
COMMAND = "veridelta diff old.csv new.csv"
COLUMNS = 104
# Rich's own frame fetches a font from the network.
FRAME = """\
<svg viewBox="0 0 {width} {height}" width="800" xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""


def main() -> None:
    environment = os.environ | {"COLUMNS": str(COLUMNS), "CLICOLOR_FORCE": "1"}
    environment.pop("NO_COLOR", None)
    done = subprocess.run(
        COMMAND.split(),
        cwd=FOLDER,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode != 1:
        sys.exit(done.stdout)
    terminal = Console(file=io.StringIO(), width=COLUMNS, record=True)
    terminal.print(Text.from_ansi(f"$ {COMMAND}\n{done.stdout.rstrip()}"))
    print(terminal.export_svg(title="", theme=MONOKAI, code_format=FRAME, unique_id="diff"), end="")


if __name__ == "__main__":
    main()
