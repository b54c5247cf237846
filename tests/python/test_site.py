"""The manual's site holds every page, needs no network, and does not build with a broken link."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_three_lists_of_pages_are_whole_and_in_one_order():
    navigation = re.findall(r": docs/([\w-]+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    contents = re.findall(r"\]\(([\w-]+\.md)\)", (ROOT / "docs/index.md").read_text())
    readme = re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text().split("## Manual")[1])
    assert sorted(navigation) == sorted(page.name for page in ROOT.glob("docs/*.md"))
    assert navigation == ["index.md", *contents] == readme


def build(folder, addition):
    """Runs `make docs` on a copy of the repository, whose glossary has this text added."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "target", "*.so"))
    subprocess.run("git init --quiet && git add examples schema", shell=True, cwd=folder, check=True)
    with (folder / "docs/glossary.md").open("a") as page:
        page.write(f"\n{addition}\n")
    package = Path(shutil.which("zensical")).parents[1]
    # The tools are there already, and must not be installed again under the running tests.
    command = ["make", "docs", f"PACKAGE={package}", "PACKAGE_READY="]
    environment = os.environ | {"MAKEFLAGS": ""}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_the_site_has_what_it_links_to_and_loads_nothing_from_elsewhere(tmp_path):
    done = build(tmp_path / "copy", "[A folder](../examples/orders) and [an anchor](rules.md#stages).")
    assert done.returncode == 0, done.stderr
    site = tmp_path / "copy/target/manual/site"
    assert 'href="legacy.csv"' in (site / "examples/orders/index.html").read_text()
    for page in site.rglob("*.html"):
        text = page.read_text()
        assert not re.findall(r'<(?:script|link|img)\b[^>]*(?:src|href)="(?:https?:)?//[^"]*', text), page
        for path in re.findall(r'(?:src|href)="(?![a-z]+:|/)([^"#]+)', text):
            assert (page.parent / path).exists(), (page, path)


@pytest.mark.parametrize(
    ("link", "complaint"),
    [("lost.md", "links to lost.md"), ("../examples/lost", "links to ../examples/lost"), ("rules.md#lost", "anchor")],
)
def test_a_broken_link_fails_the_build(tmp_path, link, complaint):
    done = build(tmp_path / "copy", f"[A link]({link})")
    assert done.returncode != 0
    assert complaint in done.stdout + done.stderr
