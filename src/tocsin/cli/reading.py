"""The options and helpers of the commands that read files."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click
from rich.console import Console
from rich.progress import Progress

from tocsin import times
from tocsin.cli.loading import importing
from tocsin.files.table import Watch
from tocsin.jobs.files import places
from tocsin.settings import Settings
from tocsin.text import NOT_A_NAME, is_name

if TYPE_CHECKING:
    from tocsin.wiring.services import Services

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_PIPE = click.Path(exists=True, dir_okay=False, allow_dash=True)


def time_options(command: Command) -> Command:
    zone = click.option(
        "--timezone", "zone", default="UTC", callback=_zone, help="For times with no offset."
    )
    order = click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates like 03/04/2024."
    )
    return zone(order(command))


def column_option(command: Command) -> Command:
    """Adds --column, which arrives as `columns`, in the form that `Table` takes."""
    return click.option(
        "--column",
        "columns",
        metavar="FIELD=NAME",
        multiple=True,
        callback=_column_pairs,
        help="Read a field from this column: its heading, a JSON path like a.b, or @2 for the "
        "second of a file with no header. May be repeated.",
    )(command)


def alert_column_option(command: Command) -> Command:
    return click.option(
        "--alert-column",
        "alert_columns",
        metavar="FIELD=NAME",
        multiple=True,
        callback=_column_pairs,
        help="As --column, for the file of alerts.",
    )(command)


def price_options(command: Command) -> Command:
    """Adds an option for each field of `Hints`."""
    symbol = click.option("--symbol", callback=_symbol, help="The symbol of rows that name none.")
    decimal = click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if unclear."
    )
    one_series = click.option(
        "--one-series",
        is_flag=True,
        help="Treat a symbol's rows as one series, even if a column suggests several products.",
    )
    return symbol(column_option(one_series(time_options(decimal(command)))))


location_option = click.option(
    "--location-codes",
    type=click.Choice([places.STATES, places.COUNTRIES]),
    help="For places that end in CA, DE or the like: whether those are US states.",
)


def _symbol(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name is not None and not is_name(name):
        raise click.BadParameter(NOT_A_NAME)
    return name


def _column_pairs(
    _context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        name, _, heading = (part.strip() for part in pair.partition("="))
        if not name or not heading:
            raise click.BadParameter(f"{pair!r} is not FIELD=NAME.")
        if name in columns or heading in columns.values():
            raise click.BadParameter(f"{pair!r} repeats a field or a name.")
        columns[name] = heading
    return columns


def _zone(_context: click.Context, _option: click.Parameter, name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is not a zone name like America/New_York.") from None


@contextmanager
def throwaway_services(clock: times.Clock = times.now) -> Iterator["Services"]:
    """An embedded Tocsin in a temporary folder."""
    with importing():  # not at the top, since `tocsin feed` has no use for it
        from tocsin.wiring.services import open_services

    with (
        tempfile.TemporaryDirectory(prefix="tocsin-") as folder,
        open_services(Settings(Path(folder), partitions=1), clock) as services,
    ):
        yield services


def label_of(name: str) -> str:
    return "standard input" if name == "-" else name


def file_or_pipe(name: str) -> Path | BinaryIO:
    """The path of a file that can be read again, or else the open pipe."""
    if name == "-":
        return sys.stdin.buffer
    return Path(name) if Path(name).is_file() else Path(name).open("rb")


class ProgressBars:
    """They are drawn only on a terminal."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bars = Progress(console=console, transient=True, disable=not console.is_terminal)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def watch(self, description: str) -> Watch:
        """A bar for the reading of a file. A pipe has none, since its size is unknown."""

        def wrap(file: BinaryIO) -> BinaryIO:
            if not file.seekable():
                return file
            start, size = file.tell(), file.seek(0, os.SEEK_END)
            file.seek(start)
            return self._bars.wrap_file(file, size - start, description=description)

        return wrap

    def count(self, description: str) -> Callable[[int, int], None]:
        """A bar for work in parts. It is told how many are done, and of how many."""
        task = self._bars.add_task(description)
        return lambda done, total: self._bars.update(task, completed=done, total=total)


class Source(ProgressBars):
    """A file that can be read twice, with progress bars. A pipe is first copied into `folder`."""

    def __init__(self, name: str, folder: Path, head: bytes = b"") -> None:
        """`head` is what has been read of the pipe already."""
        super().__init__()
        self.label = label_of(name)
        self.path = Path(name)
        if name == "-" or not self.path.is_file():
            self.path = Path(tempfile.mkdtemp(dir=folder), "input")
            with click.open_file(name, "rb") as pipe, self.path.open("wb") as file:
                file.write(head)
                shutil.copyfileobj(pipe, file)
