"""Install the committed HEAD in a clean environment outside the checkout, and use it.

    python validation/install.py wheel --oldest --tests
    python validation/install.py git --python /usr/bin/python3.14 --tests

With no extras, the demo must run and each feature that needs an extra must name a command. Those
commands are then run as printed. `--oldest` needs uv on PATH. A failure ends with status 1.
"""

import argparse
import ast
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from common import DATA

REPORTS = ("city-plan", "city", "well-pad", "valley")
FEATURES = {  # for each extra, a command on the demo's files that needs it
    "cluster": "responses demo/city/site.toml --scheduler tcp://127.0.0.1:8786",
    "gis": "check shapes.toml",
    "gpu": "flow demo/city/site.toml --from 270 --speed 3 --dispersion lattice --device cuda",
    "neural": "train demo/valley/site.toml --method mlp --out mlp.model",
    "news": "news demo/valley/site.toml headlines.csv",
}
FILES = {
    "shapes.toml": 'hazard = "release"\nbuildings = "shapes.gpkg"\n',
    "shapes.gpkg": "SQLite format 3\0",
    "headlines.csv": "published,title\n2024-05-01,Frana a Prato\n",
}
BACK_ENDS = {"h5py", "httptools", "tzdata"}  # declared, and imported only by other libraries
PATH = r"(?:'[^']+'|[^\s()]+)"
COMMAND = rf"""(?:uv |{PATH} -m )?pip install ['"]tocsin\[{{}}\]['"](?: --python {PATH})?"""


class Trial:
    """A clone and an environment in one folder."""

    def __init__(self, folder, python):
        self.folder, self.clone, self.environment = folder, folder / "clone", folder / "venv"
        programs = self.environment / ("Scripts" if os.name == "nt" else "bin")
        self.python, self.tocsin = programs / "python", programs / "tocsin"
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")} | {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "VIRTUAL_ENV": str(self.environment),
            "TOCSIN_CACHE": str(folder / "cache"),
            "TOCSIN_DATA": str(DATA.resolve()),
        }
        self.run("git", "clone", "--quiet", Path(__file__).resolve().parents[1], self.clone)
        self.run(python, "-m", "venv", self.environment)
        self.project = tomllib.loads((self.clone / "pyproject.toml").read_text())["project"]

    def run(self, *command, status=0):
        """What the command printed."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode != status:
            words = shlex.join(map(str, command))
            sys.exit(f"{done.stdout}\nFAILED with status {done.returncode}: {words}")
        return done.stdout

    def pip(self, *arguments):
        return self.run(self.python, "-m", "pip", "--disable-pip-version-check", *arguments)

    def requirements(self, extras):
        optional = self.project["optional-dependencies"]
        return self.project["dependencies"] + [r for extra in extras for r in optional[extra]]

    def install_oldest(self, requirements):
        self.run("uv", "pip", "install", "--resolution", "lowest-direct", *requirements)

    def pins(self, requirements):
        """The installed version of each, as name==version."""
        listed = re.findall(r"(?m)^(\S+)==(\S+)$", self.pip("list", "--format", "freeze"))
        versions = {name_of(name): version for name, version in listed}
        return [f"{name}=={versions[name]}" for name in map(name_of, requirements)]


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def build_wheel(trial):
    """It must hold each committed file of the package and the licence, and nothing else."""
    trial.pip("wheel", "--no-deps", "--wheel-dir", "dist", trial.clone)
    [wheel] = (trial.folder / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        held = {re.sub(r".*\.dist-info/", "", name) for name in archive.namelist()}
    wanted = set(trial.run("git", "-C", trial.clone / "src", "ls-files").splitlines())
    wanted |= {"METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE"}
    if held != wanted:
        sys.exit(
            f"FAILED: the wheel lacks {sorted(wanted - held)} and adds {sorted(held - wanted)}"
        )
    print(f"The wheel holds the {len(wanted)} files that it should.")
    return wheel


def run_demo(trial):
    if re.search(r"\w+Warning: ", said := trial.run(trial.tocsin, "demo")):
        sys.exit(f"{said}\nFAILED: the demo printed a warning")
    for name in REPORTS:
        if not (trial.folder / "demo" / name / "out" / "report.html").is_file():
            sys.exit(f"FAILED: the demo wrote no report for {name}")
    print(f"With no extras, the demo wrote its {len(REPORTS)} reports.")


def named_command(trial, extra):
    said = trial.run(trial.tocsin, *FEATURES[extra].split(), status=2)
    if not (found := re.search(COMMAND.format(extra), said)):
        sys.exit(f"{said}\nFAILED: this does not say how to install the extra {extra}")
    print(f"Without {extra}: {said.splitlines()[-1]}")
    return shlex.split(found[0])


def add_extras(trial, oldest):
    for name, text in FILES.items():
        (trial.folder / name).write_text(text)
    commands = [named_command(trial, extra) for extra in FEATURES]
    if oldest:
        trial.install_oldest(trial.requirements(FEATURES))
    record = next(trial.environment.rglob("tocsin-*.dist-info/direct_url.json"))
    origin = record.read_text()
    for command in commands:
        trial.run(*command)
        if not record.is_file() or record.read_text() != origin:
            sys.exit(f"FAILED: {shlex.join(command)} replaced Tocsin")
    print("Those commands ran, and left:", *trial.pins(trial.requirements(FEATURES)))


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=name, level=0):
                yield name
            case ast.Call(func=ast.Name(id="import_module"), args=[ast.Constant(value=name)]):
                yield name


def check_dependencies(trial):
    code = "import importlib.metadata as m, json; print(json.dumps(m.packages_distributions()))"
    owners = json.loads(trial.run(trial.python, "-c", code))
    paths = (trial.clone / "src").rglob("*.py")
    modules = {name.partition(".")[0] for path in paths for name in imports_of(path)}
    modules -= {"tocsin", *sys.stdlib_module_names}
    declared, used = set(map(name_of, trial.requirements(FEATURES))), set(BACK_ENDS)
    for name in modules:  # a namespace package has several owners
        own = set(map(name_of, owners.get(name, [name])))
        used |= own & declared or own
    if used != declared:
        sys.exit(f"FAILED: undeclared {sorted(used - declared)}, unused {sorted(declared - used)}")
    print(f"The {len(declared)} declared dependencies are those in use.")


def run_tests(trial, oldest):
    """The clone's tests, on the installed package. The tools may not move its dependencies."""
    pins = trial.pins(trial.requirements(FEATURES))
    tools = [r for r in trial.project["optional-dependencies"]["test"] if name_of(r) != "tocsin"]
    trial.pip("install", *tools, *pins)
    command = [trial.python, "-m", "pytest", "--quiet", "--basetemp", trial.folder / "tests"]
    if oldest:  # old libraries call what the newest of their own dependencies deprecate
        command += ["-W", "ignore::DeprecationWarning"]
    return subprocess.run(command, cwd=trial.clone, env=trial.variables).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("origin", choices=("wheel", "git"))
    parser.add_argument("--oldest", action="store_true", help="the oldest declared versions")
    parser.add_argument("--python", default=sys.executable, help="the path of another Python")
    parser.add_argument("--tests", action="store_true", help="then run the test suite there")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.keep:
            arguments.keep.mkdir(parents=True)
        trial = Trial(Path(arguments.keep or scratch).resolve(), arguments.python)
        commit = trial.run("git", "-C", trial.clone, "rev-parse", "--short", "HEAD").strip()
        print(f"Commit {commit} on {trial.run(trial.python, '--version').strip()}")
        wheel = arguments.origin == "wheel"
        package = build_wheel(trial) if wheel else f"git+{trial.clone.as_uri()}"
        if arguments.oldest:
            trial.install_oldest(trial.requirements([]))
        trial.pip("install", package)
        print(f"Installed {package}, with:", *trial.pins(trial.requirements([])))
        run_demo(trial)
        add_extras(trial, arguments.oldest)
        check_dependencies(trial)
        return run_tests(trial, arguments.oldest) if arguments.tests else 0


if __name__ == "__main__":
    sys.exit(main())
