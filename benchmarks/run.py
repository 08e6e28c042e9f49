"""Time every command and its Python call on small, usual and ten times larger sites.

Each measurement is a process of its own. This one loads no numerical library, since a child's peak
memory counts that of its parent. Tables are printed in Markdown, a row at a time.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from jobs import PARTS, SIZES, Job
from timing import DATA

HERE = Path(__file__).parent
TOO_STEEP, NOISE_S = 15, 0.5  # growth for ten times the job, and a time too short to judge it by
WARM_UP = {"downtown": ("town", 4)}  # for sites that have no small size
LEGEND = f"""\
Seconds by the command line, then in brackets by the Python call with its reading of the site's
files, in a process that has made that call on another site; then the command's peak memory.
Growth is from the usual size to ten times that, by the call where there is one, and is bold above
{TOO_STEEP}. Compiling is what the smallest run takes longer from an empty Numba cache."""
SCRIPTS = {
    "kernels": ["wind.py", "particles.py"],
    "alarms": ["alarms.py"],
}
PEERS = {  # by the module to look for; Chama needs an environment of its own
    "FastGaussianPuff": "puff.py",
    "pyelq": "position.py",
    "keras": "cnn.py",
    "lbmpy": "lattice.py",
    "chama": "../validation/placement.py",
}
NEED_DATA = {"downtown", "kernels"}


@dataclass(frozen=True)
class Figures:
    command_s: float
    call_s: float | None
    peak_gb: float

    def __str__(self):
        call = "" if self.call_s is None else f" ({rounded(self.call_s)})"
        return f"{rounded(self.command_s)}{call}, {self.peak_gb:.2f} GB"


def rounded(value):
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"


def growth(usual, large):
    before, after = (one.call_s or one.command_s for one in (usual, large))
    steep = after > max(TOO_STEEP * before, NOISE_S) or large.peak_gb > TOO_STEEP * usual.peak_gb
    return ("**{}**" if steep else "{}").format(rounded(after / before))


@dataclass(frozen=True)
class Bench:
    """`work` keeps the sites and their responses."""

    work: Path
    sizes: list[str]
    compiling: bool

    def site(self, kind, size, seed=0):
        """The folder, which is written on first use."""
        folder = self.work / f"{kind}-{size}-{seed}"
        if kind and not folder.exists():
            with tempfile.TemporaryDirectory(dir=self.work) as partial:
                words = [HERE / "sites.py", kind, size, seed, Path(partial, "site")]
                python(words, {"TOCSIN_CACHE": partial})
                Path(partial, "site").rename(folder)
        return folder

    def command(self, job, folder, environment):
        """Seconds, and peak memory in GB."""
        with tempfile.TemporaryDirectory(dir=self.work) as out:
            paths = {"site": folder / "site.toml", "folder": folder, "out": Path(out, "out")}
            words = [word.format(**paths) for word in job.words.split()]
            drive = job.drive and (lambda url: job.drive(url, folder))
            start = time.perf_counter()
            _, peak_gb = python(["-m", "tocsin", *words], environment, drive)
            return time.perf_counter() - start, peak_gb

    def measure(self, part, job: Job, size, kernels, first):
        """The figures, and with `first` the seconds of a run before them, which compiles."""
        folder, kind = self.site(job.sites.kind, size), job.sites.kind
        cache = self.work / f"cache-{kind}-{size}-{job.cache}"
        environment = {"TOCSIN_CACHE": cache}

        def prepared(**more):
            if job.fresh:
                shutil.rmtree(cache, ignore_errors=True)
            return environment | more

        if job.cache and not job.fresh and not cache.exists():
            self.command(job, folder, environment)
        first_s = self.command(job, folder, prepared(**kernels))[0] if first else None
        command_s, peak_gb = self.command(job, folder, prepared(**kernels))
        call_s = None
        if job.call:
            other = self.site(*WARM_UP.get(kind, (kind, job.sites.sizes[0])), seed=1)
            words = [HERE / "jobs.py", part, PARTS[part].index(job), other, folder]
            call_s = float(python(words, prepared())[0].split()[-1])
        return Figures(command_s, call_s, peak_gb), first_s

    def row(self, part, job):
        sizes = dict(zip(SIZES, job.sites.sizes, strict=True))
        sizes = {name: size for name, size in sizes.items() if size and name in self.sizes}
        if not sizes:
            return None
        cold = self.compiling and job.cold
        found, compiling = {}, ""
        with tempfile.TemporaryDirectory(dir=self.work) as empty:
            for name, size in sizes.items():
                first = not found and not job.once
                kernels = {"NUMBA_CACHE_DIR": empty} if cold else {}
                found[name], first_s = self.measure(part, job, size, kernels, first)
                if cold and first:
                    compiling = f"{max(first_s - found[name].command_s, 0):.0f}"
        grown = growth(found["usual"], found["large"]) if {"usual", "large"} <= set(found) else ""
        label = job.sites.label.format(", ".join(f"{size:,}" for size in sizes.values()))
        return [job.name, label, *(found.get(name, "") for name in SIZES), grown, compiling]


def python(words, environment, drive=None):
    """What a child prints, and its peak memory in GB. `drive` is given a service's address."""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    words = [sys.executable, *map(str, words)]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            words,
            1,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            text=True,
        ) as child,
    ):
        if drive and (line := child.stdout.readline()):
            try:
                drive(line.split()[-1])
            finally:
                child.send_signal(signal.SIGTERM)
        said = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, -signal.SIGTERM if drive else 0):
            errors.seek(0)
            raise subprocess.CalledProcessError(child.returncode, words, said, errors.read())
    return said, usage.ru_maxrss / 2**20


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(bench, part, matching):
    """Whether every row worked."""
    show("Command", "Sizes", "Small", "Usual", "Ten times", "Growth", "Compiling")
    print("|---" * 7 + "|")
    worked = True
    for job in PARTS[part]:
        try:
            if matching in job.name and (cells := bench.row(part, job)):
                show(*cells)
        except subprocess.CalledProcessError as error:
            worked = False
            show(job.name, "Failed", *[""] * 5)
            print(error, error.stderr, sep="\n", file=sys.stderr)
    return worked


def script(name):
    print(f"`{Path(name).name}`\n\n```", flush=True)
    worked = not subprocess.run([sys.executable, HERE / name], check=False).returncode
    print("```\n", flush=True)
    return worked


def peers():
    worked = True
    for module, name in PEERS.items():
        if "CHAMA_PYTHON" in os.environ if module == "chama" else find_spec(module):
            worked &= script(name)
        else:
            print(f"- {module} is not installed{' (set CHAMA_PYTHON)' * (module == 'chama')}.")
    return worked


def children_s():
    return os.times().children_user + os.times().children_system


def main():
    parts = [*PARTS, *SCRIPTS, "peers"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="these parts")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--rows", default="", metavar="TEXT", help="those whose name holds this")
    parser.add_argument("--no-compile", action="store_true", help="keep the usual Numba cache")
    parser.add_argument("--work", type=Path, metavar="DIR", help="keep the sites for another run")
    given, worked = parser.parse_args(), True
    print(LEGEND)
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench((given.work or Path(temporary)).absolute(), given.sizes, not given.no_compile)
        bench.work.mkdir(parents=True, exist_ok=True)
        for part in given.only:
            print(f"\n## {part.capitalize()}\n", flush=True)
            start, used = time.perf_counter(), children_s()
            if part in NEED_DATA and not DATA.is_dir():
                print(f"There are no measurements at {DATA}: set TOCSIN_DATA.")
            elif part in PARTS:
                worked &= table(bench, part, given.rows)
            else:
                worked &= peers() if part == "peers" else all([*map(script, SCRIPTS[part])])
            wall_s, processor_s = time.perf_counter() - start, children_s() - used
            print(f"{part}: {wall_s:.0f} s; {processor_s:.0f} s of processor", file=sys.stderr)
    return int(not worked)


if __name__ == "__main__":
    sys.exit(main())
