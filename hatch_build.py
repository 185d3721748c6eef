"""Compiles the kernel when pip builds Tocsin. The work is in `tocsin.compiling`."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent / "src"))

from tocsin.compiling import building, compiler, modules


class KernelHook(BuildHookInterface):  # type: ignore[type-arg]
    def dependencies(self) -> list[str]:
        return compiler.requirements()

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            if version == "editable":
                building.update()
            else:
                self._add_to_wheel(build_data)
        except compiler.CannotCompile as error:
            self.app.display_warning(error.warning())

    def _add_to_wheel(self, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()  # it lasts until the build's process ends
        root = Path(self._scratch.name)
        files = building.build(compiler.find_compiler(), modules.PACKAGE, into=root / "tocsin")
        build_data["force_include"] |= {str(path): str(path.relative_to(root)) for path in files}
        build_data |= {"pure_python": False, "infer_tag": True}
