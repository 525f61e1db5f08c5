"""The files and variables that a user's code looked for and did not find.

A result's seal lists them. If one appears later, the result is out of date.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

from adaptive_features.pipeline.keys.fingerprints import Project
from adaptive_features.pipeline.keys.libraries import version_of

BESIDE_CODE = "<code>"  # stands for the folder of the user's file, so that a project can move


@dataclass
class Missed:
    paths: list[str] = field(default_factory=list)  # from the configuration's folder
    variables: list[str] = field(default_factory=list)
    # Modules that it imports by a computed name, with the version if a library has one.
    modules: dict[str, str | None] = field(default_factory=dict)

    def __or__(self, later: "Missed") -> "Missed":
        return Missed(
            sorted({*self.paths, *later.paths}),
            sorted({*self.variables, *later.variables}),
            self.modules | later.modules,
        )

    def appeared(self, project: Project) -> str | None:
        """The first of them that would now be found."""
        for name in self.paths:
            path = Path(
                project.folder, name.replace(BESIDE_CODE, str(Path(project.code[0]).parent))
            )
            if os.path.lexists(path):
                return os.path.normpath(path)
        for name in self.variables:
            if name in os.environ:
                return f"the variable {name}"
        for name, version in self.modules.items():
            if version_of(name, project.search_paths[project.code[0]]) != version:
                return f"the library {name}"
        return None
