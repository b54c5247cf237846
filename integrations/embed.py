"""Copies compare.py into the end of gitlab.yml, since a GitLab include brings no other file."""

import textwrap
from pathlib import Path

HERE = Path(__file__).parent
OPENING = "<<'PYTHON'\n"

head = (HERE / "gitlab.yml").read_text().partition(OPENING)[0]
script = (HERE / "compare.py").read_text() + "PYTHON\n"
(HERE / "gitlab.yml").write_text(head + OPENING + textwrap.indent(script, " " * 6))
