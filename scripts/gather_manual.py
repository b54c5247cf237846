"""Usage: gather_manual.py FOLDER. Copies the manual's pages there, with the files that they link to.

The site's generator reads one folder, and the pages link to examples and schemas outside docs/. The copy has the
repository's layout, so each link works in both. A link to nothing is an error.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The path in a Markdown link that is no URL.
LINKED_PATH = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def copy(file: Path, folder: Path) -> None:
    destination = folder / file.relative_to(ROOT)
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, destination)


def copy_with_listing(linked: Path, folder: Path) -> None:
    """A repository shows a folder's files, and a site needs a page for that."""
    tracked = subprocess.run(["git", "ls-files", "-z"], cwd=linked, capture_output=True, text=True, check=True)
    names = [name for name in tracked.stdout.split("\0") if name]
    for name in names:
        copy(linked / name, folder)
    place = linked.relative_to(ROOT)
    lines = [f"# {place}/", "", *(f"- [`{name}`]({name})" for name in names)]
    (folder / place / "index.md").write_text("\n".join(lines) + "\n")


def gather(page: Path, folder: Path) -> None:
    def follow(link: re.Match[str]) -> str:
        linked = (page.parent / link[0]).resolve()
        if not linked.exists():
            sys.exit(f"{page.relative_to(ROOT)} links to {link[0]}, which does not exist.")
        if linked.is_dir():
            copy_with_listing(linked, folder)
            return link[0].rstrip("/") + "/index.md"
        if linked.suffix != ".md":
            copy(linked, folder)
        return link[0]

    (folder / page.relative_to(ROOT)).write_text(LINKED_PATH.sub(follow, page.read_text()))


def main() -> None:
    folder = Path(sys.argv[1])
    (folder / "docs").mkdir(parents=True)
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        gather(page, folder)


if __name__ == "__main__":
    main()
