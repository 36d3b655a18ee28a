# Python runs this at its start. It points editable installs at the copy, since they name the original's path.
# The line that sets COPIES, a list of [original, copy], comes first.
import os
import sys


def inside(folder: str, path: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def follow(path: str) -> str:
    real = os.path.realpath(path)
    if inside(os.path.realpath(sys.prefix), real):  # the interpreter's own packages
        return path
    for original, copy in COPIES:
        twin = copy + real[len(original):]
        found = os.path.exists(twin) or os.path.exists(twin + ".py")  # setuptools leaves out a module's extension
        if found and inside(original, real) and not inside(copy, real):
            return twin
    return path


def redirect() -> None:
    sys.path[:] = [follow(path) for path in sys.path]
    for finder in sys.meta_path:
        module = sys.modules.get(getattr(finder, "__module__", ""))
        paths = getattr(finder, "_redirections", {})  # Hatch and PDM
        if getattr(module, "__name__", "").startswith("__editable__"):  # setuptools
            paths = getattr(module, "MAPPING", {})
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = [follow(folder) for folder in folders]
        for name in paths:
            paths[name] = follow(paths[name])


redirect()

# Make way for the sitecustomize that this one hides. Python ignores the error if there is none.
sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
this = sys.modules.pop(__name__)  # the reference keeps it alive meanwhile
import sitecustomize
