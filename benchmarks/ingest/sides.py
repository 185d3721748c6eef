"""The two versions that are compared, and how they take turns."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.report import Figure
from tests import servers
from tests.releases import RELEASES
from tests.releases.history import CHECKOUT, unpack

T = TypeVar("T")

# Runs a function of `driver.py`, and gives its seconds and its result.
Driver = Callable[..., tuple[float, Any]]


@dataclass(frozen=True)
class Side:
    name: str
    root: Path
    folder: Path  # for its own files
    environment: dict[str, str]

    @property
    def log(self) -> Path:
        """All that its drivers have printed."""
        return self.folder / "log"

    def given(self, **settings: str) -> "Side":
        return replace(self, environment=self.environment | settings)

    def tocsin(self, *words: object) -> str:
        """Runs a command, and returns what it printed."""
        command = [sys.executable, "-m", "tocsin", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **self._place)
        if done.returncode != 0:
            raise AssertionError(f"`tocsin {words[0]}` failed on {self.name}: {done.stderr}")
        return str(done.stdout)

    def running(self, module: str, *words: object) -> AbstractContextManager[None]:
        # With SIGINT, gunicorn also stops its workers, and doesn't wait for idle connections.
        stop = signal.SIGINT if module == "gunicorn" else signal.SIGKILL
        return servers.process([sys.executable, "-m", module, *words], stop, **self._place)

    @contextmanager
    def driven(self) -> Iterator[Driver]:
        ours, theirs = Pipe()

        def call(name: str, *arguments: object) -> tuple[float, Any]:
            try:
                ours.send((name, arguments))
                seconds, result = ours.recv()
            except (EOFError, OSError):
                said = self.log.read_text()[-3000:]
                raise AssertionError(f"`{name}` failed on {self.name}: {said}") from None
            return seconds, result

        program = Path(__file__).with_name("driver.py")
        command = [sys.executable, "-P", str(program), str(theirs.fileno())]
        with self.log.open("a") as log, theirs:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, pass_fds=[theirs.fileno()], **self._place
            )
        with process, ours:
            if not all(Path(file).is_relative_to(self.root) for file in call("locate")[1]):
                raise AssertionError(f"Another Tocsin than {self.name} was imported")
            yield call

    @property
    def _place(self) -> dict[str, Any]:
        return {"cwd": self.root, "env": self.environment}


@contextmanager
def open_sides() -> Iterator[tuple[Side, Side]]:
    """This checkout, and the release."""
    with tempfile.TemporaryDirectory(prefix="tocsin-ingest-") as name:
        folder = Path(name).resolve()
        for part in ("source", "here", "release"):
            (folder / part).mkdir()
        unpack(RELEASES[0], folder / "source")
        yield (
            _side("this checkout", CHECKOUT.resolve(), folder / "here"),
            _side("the release", folder / "source", folder / "release"),
        )


def _side(name: str, root: Path, folder: Path) -> Side:
    """It inherits nothing that could point it at a real store, stream or proxy."""
    inherited = {key: os.environ[key] for key in ("PATH", "LANG", "TMPDIR") if key in os.environ}
    own = {
        "PYTHONPATH": os.pathsep.join([str(root / "src"), str(root)]),
        "HOME": str(folder),
        "TOCSIN_DATA_DIR": str(folder / "data"),
        "TOCSIN_LOG_FORMAT": "json",
        "AWS_ACCESS_KEY_ID": "benchmark",
        "AWS_SECRET_ACCESS_KEY": "benchmark",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return Side(name, root, folder, inherited | own)


def in_turns(contenders: Sequence[Callable[[T], float]], rounds: Iterator[T]) -> list[float]:
    """Each contender's seconds for a round, on average. The first round only warms them up."""
    seconds: list[list[float]] = [[] for _ in contenders]
    order = list(zip(contenders, seconds, strict=True))
    for work in rounds:
        for contender, own in order:
            own.append(contender(work))
        order.reverse()  # so that going first favours none
    return [sum(own[1:]) / len(own[1:]) for own in seconds]


def compared(name: str, label: str, here: float, release: float, bar: float) -> list[Figure]:
    """Takes ticks a second."""
    return [
        Figure(name, label, here, "ticks/s"),
        Figure(f"{name}_release", "  The release", release, "ticks/s"),
        Figure(f"{name}_vs_release", "  Against the release", here / release, "x", at_least=bar),
    ]
