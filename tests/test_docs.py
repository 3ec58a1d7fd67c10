"""The manual's examples run, and what it generates is current."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli

PAGES = sorted((ROOT / "docs").glob("*.md"))


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "example"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in filter(str.strip, code.replace("\\\n", " ").splitlines()):
            expected = re.search(r"# exit status (\d+)$", line)
            status, output = _run(line)
            assert status == (int(expected[1]) if expected else 0), f"{line}\n{output}"


def _run(line):
    """A line that needs no shell runs in this process, which has already imported JAX."""
    program, *words = shlex.split(line, comments=True)
    if program == "regretlab" and not set(line) & set("|<>&;*$"):
        result = cli(*words)
        return result.status, result.out + result.err
    result = subprocess.run(line, shell=True, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def test_the_readme_shows_real_output(monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = ROOT / "README.md"
    command, output = re.search(
        r"```console\n\$ regretlab (.*?)\n(.*?)```", readme.read_text(), re.DOTALL
    ).groups()
    assert cli(*command.split()).out == output
    exec(next(code for language, code in blocks(readme) if language == "python"), {})


def test_the_page_of_claims_is_the_catalogue():
    assert (ROOT / "docs" / "claims.md").read_text() == cli("claims", "--markdown").out


def test_the_example_tables_are_generated(tmp_path):
    shutil.copy(ROOT / "docs" / "examples" / "generate.py", tmp_path)
    subprocess.run([sys.executable, tmp_path / "generate.py"], check=True)
    for name in ("losses.csv", "forecasts.csv"):
        assert (tmp_path / name).read_text() == (ROOT / "docs" / "examples" / name).read_text()


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    missing = [
        link for link in re.findall(r"\]\((?!http)([^)#]+)", prose) if not (page.parent / link).exists()
    ]
    assert not missing
