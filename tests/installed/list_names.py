"""Lists the installed ttnn's names. Run it to write the built-in host's installed_names.json for a new release."""

import enum
import json
import sys
import types
from pathlib import Path

import ttnn
import ttnn.model_preprocessing

DEEPEST = 3


def is_own(value):
    origin = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", None)
    return not isinstance(origin, str) or origin.startswith("ttnn")


def walk(name, module, found):
    members = {key: value for key, value in vars(module).items() if not key.startswith("_") and is_own(value)}
    found[name] = " ".join(sorted(members))
    for key, value in members.items():
        if isinstance(value, types.ModuleType) and value.__name__.endswith(f".{key}") and name.count(".") < DEEPEST - 1:
            walk(f"{name}.{key}", value, found)
    return found


classes = {key: value for key, value in sorted(vars(ttnn).items()) if isinstance(value, type) and key[0] != "_"}
names = {
    "modules": dict(sorted(walk("ttnn", ttnn, {}).items())),
    "enums": {key: " ".join(value.__members__) for key, value in classes.items() if issubclass(value, enum.Enum)},
    "configs": " ".join(
        key for key, value in classes.items() if key.endswith("Config") and not issubclass(value, enum.Enum)
    ),
}
Path(sys.argv[1]).write_text(json.dumps(names, indent=1) + "\n", encoding="utf-8")
