"""The Makefile, the packaging and the project's shape."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib

import made_up
import pytest
from steps import ROOT, knock

SCRIPTS = sorted(ROOT.glob("knock7*.py"))
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
LAYERS = ["base", "text", "formats", "training", "scoring", "sources", "cli"]


def test_every_script_is_installed_as_a_command():
    assert set(PROJECT["tool"]["setuptools"]["py-modules"]) >= {path.stem for path in SCRIPTS}
    for path in SCRIPTS:
        assert PROJECT["project"]["scripts"][path.stem.split("_")[0]] == f"{path.stem}:main"


def test_requirements_are_the_dependencies_and_pytest():
    listed = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert listed == [*PROJECT["project"]["dependencies"], "pytest"]


def imported_by(path):
    """The full name of everything that a file imports, at its top or anywhere else."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_nothing_imports_a_script():
    for path in [*SCRIPTS, *ROOT.glob("knocklib/**/*.py")]:
        assert not [name for name in imported_by(path) if name.startswith(("knock7", "sentiment_knocks", "sales"))], (
            path
        )


def test_each_folder_of_the_library_imports_only_those_before_it():
    assert {path.parent.name for path in ROOT.glob("knocklib/*/__init__.py")} == set(LAYERS)
    for place, layer in enumerate(LAYERS):
        later = tuple(f"knocklib.{name}" for name in LAYERS[place + 1 :])
        for path in ROOT.glob(f"knocklib/{layer}/**/*.py"):
            assert not [name for name in imported_by(path) if name.startswith(later)], path


def test_the_steps_load_no_other_library():
    program = f"""
import sys
before = set(sys.modules)
import {", ".join(path.stem for path in SCRIPTS)}
print(*{{name.split(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names)
"""
    loaded = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True).stdout.split()
    assert {name for name in loaded if not name.startswith(("knock", "_"))} - {"snowballstemmer"} == {"numpy"}


def test_an_old_python_is_told_so_at_once():
    program = "import sys; sys.version_info = (3, 9, 0); import knock71_stopwords"
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert f"needs Python {PROJECT['project']['requires-python'].removeprefix('>=')} or newer" in done.stderr


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_help(path):
    assert "--dir" in knock(path.name, "--help").stdout


def test_stop_words(tmp_path):
    knock(71, "--dir", tmp_path)
    word = (tmp_path / "stopwords.txt").read_text().split()[0]
    assert knock(71, word.upper(), "zzqx").stdout == f"{word.upper()}\tTrue\nzzqx\tFalse\n"


@pytest.fixture
def make(tmp_path):
    """Run make in a copy of the project that borrows this environment, and return the steps that it ran."""
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    for path in [*SCRIPTS, ROOT / "Makefile", ROOT / "requirements.txt"]:
        shutil.copy(path, tmp_path)
    for name in ("knocklib", "make", "tabular"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/.requirements").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS", "KNOCK_"))}

    def run(*args, status=0):
        arguments = ["make", f"PYTHON={sys.executable}", *args]
        done = subprocess.run(
            arguments, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == status, done.stdout
        return list(map(int, re.findall(r"knock(\d+)_\w+\.py --dir", done.stdout)))

    return run


def test_make_runs_just_what_an_edit_calls_for(make, tmp_path):
    assert make() == [70, 71, 72, 73, 78, 74]
    assert make() == [74]
    before = (tmp_path / "data/theta.npy").read_bytes()
    script = tmp_path / "knock73_train.py"
    script.write_text(re.sub(r"(learning_rate: [^=]*= param\()[^,]*", r"\g<1>0.0123", script.read_text()))
    assert make() == [73, 78, 74]
    assert (tmp_path / "data/theta.npy").read_bytes() != before


def test_make_remembers_the_source_and_keeps_a_corpus_that_is_not_its_own(make, tmp_path):
    source = made_up.write(tmp_path / "it's $my reviews.txt", made_up.reviews())
    own = made_up.write(tmp_path / "data/sentiment.txt", made_up.reviews(seed=1))
    before = own.read_bytes()
    assert make("data/theta.npy") == [71, 72, 73]
    assert own.read_bytes() == before
    assert make(f"SOURCE={source.name}", "OPTIONS=--test-fraction 0.2", "RECIPE=lecture") == [70, 72, 73, 76, 77, 74]
    assert make("data/theta.npy") == []
    made_up.write(source, made_up.reviews(seed=2))
    os.utime(source, (0, 0))
    assert make("data/theta.npy") == [70, 72, 73]
    assert (tmp_path / "data/test.txt").exists()
    assert (tmp_path / "data/sentiment.edited.txt").read_bytes() == before
    assert make("RECIPE=mistyped", status=2) == [72]
    assert make("data/theta.npy") == []
    assert '"lecture"' in (tmp_path / "data/features.json").read_text()
    assert make("OPTIONS=", "RECIPE=") == [70, 72, 73, 78, 74]
    assert not (tmp_path / "data/test.txt").exists()
    source.unlink()
    assert make() == [74]
