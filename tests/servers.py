"""Private Redis, PostgreSQL and Kinesis servers on loopback, for tests and benchmarks."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2
import redis

HOST = "127.0.0.1"
_SLOTS = 16384


class NotInstalled(Exception):
    pass


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], object], what: str, timeout_sec: float = 60) -> Any:
    """Returns the first true result. Refused connections count as not yet."""
    deadline, failure = time.monotonic() + timeout_sec, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except (OSError, redis.ConnectionError, psycopg2.OperationalError) as error:
            failure = error
        time.sleep(0.02)
    raise TimeoutError(f"Gave up waiting for {what}") from failure


@contextmanager
def process(command: Sequence[object], stop: signal.Signals, **options: Any) -> Iterator[None]:
    with subprocess.Popen(
        [str(word) for word in command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **options,
    ) as running:
        try:
            yield
        finally:
            running.send_signal(stop)


@contextmanager
def _redis_node(port: int, *options: object) -> Iterator[Any]:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise NotInstalled("No Redis: `apt-get install redis-server` or `brew install redis`")
    with tempfile.TemporaryDirectory(prefix="tocsin-redis-") as folder:
        command = [program, "--bind", HOST, "--port", port, "--dir", folder, "--save", "", *options]
        with process(command, signal.SIGKILL), redis.from_url(f"redis://{HOST}:{port}") as client:
            wait_until(client.ping, "Redis")
            yield client


@contextmanager
def redis_server(port: int | None = None, *options: object) -> Iterator[str]:
    port = port or free_port()
    with _redis_node(port, *options):
        yield f"redis://{HOST}:{port}"


@contextmanager
def redis_cluster(primaries: int = 3) -> Iterator[str]:
    with ExitStack() as stack:
        nodes = []
        for number in range(primaries):
            port, bus = free_port(), free_port()
            options = ("--cluster-enabled", "yes", "--cluster-port", bus)
            node = stack.enter_context(_redis_node(port, *options))
            first, end = (_SLOTS * n // primaries for n in (number, number + 1))
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            nodes.append(node)
            nodes[0].execute_command("CLUSTER", "MEET", HOST, port, bus)
        wait_until(
            lambda: all(node.cluster("info")["cluster_state"] == "ok" for node in nodes),
            "the cluster to agree",
        )
        yield f"redis+cluster://{HOST}:{port}"


def _postgresql_programs() -> Path:
    on_path = [Path(found).resolve() for found in [shutil.which("initdb")] if found]
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    for initdb in on_path + debian:
        if initdb.with_name("postgres").exists():
            return initdb.parent
    raise NotInstalled("No PostgreSQL: `apt-get install postgresql` or `brew install postgresql`")


@contextmanager
def postgresql_server(*settings: str) -> Iterator[str]:
    """Yields the server's URL, to which a database's name is to be added."""
    programs, port = _postgresql_programs(), free_port()
    with tempfile.TemporaryDirectory(prefix="tocsin-postgresql-") as folder:
        run_as: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            run_as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        data = f"--pgdata={folder}/data"
        subprocess.run(
            [programs / "initdb", data, "-U", "tocsin", "-A", "trust", "-E", "UTF8", "--no-sync"],
            env={**os.environ, "LC_ALL": "C"},
            check=True,
            capture_output=True,
            **run_as,
        )
        command = [programs / "postgres", "-D", f"{folder}/data", "-h", HOST, "-p", port, "-k", ""]
        with process([*command, *(f"--{s}" for s in settings)], signal.SIGQUIT, **run_as):
            url = f"postgresql://tocsin@{HOST}:{port}/"
            wait_until(lambda: administer(url, "SELECT 1"), "PostgreSQL")
            yield url


@contextmanager
def kinesalite() -> Iterator[str]:
    """Unlike moto, it has realistic sequence numbers, and splits and merges shards."""
    package, port = Path(__file__).parents[1] / "infra/node_modules/kinesalite", free_port()
    if not (shutil.which("node") and package.is_dir()):
        raise NotInstalled("No kinesalite: `npm install --prefix infra --no-package-lock`")
    # Its own command would listen on every interface.
    script = (
        "require(process.argv[1])({createStreamMs: 0, updateStreamMs: 0, shardLimit: 1000})"
        f".listen({port}, '{HOST}')"
    )
    with process(["node", "-e", script, package], signal.SIGKILL):
        wait_until(lambda: socket.create_connection((HOST, port)), "kinesalite").close()
        yield f"http://{HOST}:{port}"


def administer(server_url: str, statement: str) -> str:
    with closing(psycopg2.connect(server_url + "postgres")) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(statement)
        return str(cursor.statusmessage)
