"""Runs the tools of `make tools`, where they can reach nothing but this machine."""

import os
import subprocess
from pathlib import Path

from tests.conftest import NO_AWS
from tests.servers import HOST

CHECKOUT = Path(__file__).parents[2]
TOOLS = CHECKOUT / ".tools"
BUNDLE = CHECKOUT / "dist" / "lambda.zip"
OSLS = CHECKOUT / "infra" / "node_modules" / ".bin" / "osls"

OFFLINE = {
    **NO_AWS,
    "AWS_REGION": NO_AWS["AWS_DEFAULT_REGION"],
    "CHECKPOINT_DISABLE": "1",
    "SLS_TELEMETRY_DISABLED": "1",
    "no_proxy": HOST,
}


def attempt(*command, cwd, **environment):
    path = f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**OFFLINE, "PATH": path, "HOME": str(cwd), **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )


def run(*command, cwd, **environment):
    done = attempt(*command, cwd=cwd, **environment)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout
