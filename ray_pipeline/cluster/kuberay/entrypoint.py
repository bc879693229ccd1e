"""The command line that a RayJob runs, and the recipe files that travel with it."""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from ray_pipeline.errors import UsageError

SCRIPTS = ("crawl", "build", "train", "evaluate", "experiment")
COMMANDS = ("publish", "report", "export", "import", "transcribe", "diarize", "fetch", "doctor")
RECIPE_FOLDER = "/etc/vorba"
MOST_RECIPE_BYTES = 200_000  # Kubernetes allows a pod 256 KiB of annotations
_TAKES_SEVERAL = "--train-recipe"


@dataclass(frozen=True)
class Entrypoint:
    words: tuple[str, ...]
    recipes: dict[str, str]  # file name in RECIPE_FOLDER: its text

    @property
    def line(self) -> str:
        """Quoted for the submitter's shell, and for Kubernetes, which expands $(NAME) and $$."""
        return " ".join(shlex.quote(word).replace("$", "$''") for word in self.words)


def entrypoint(job: str, arguments: Sequence[str]) -> Entrypoint:
    """The job's command, with each local recipe file replaced by its copy in the pod."""
    if job not in (*SCRIPTS, *COMMANDS):
        raise UsageError(f"no job {job!r}: give one of {', '.join((*SCRIPTS, *COMMANDS))}")
    recipes: dict[str, str] = {}
    words = ["python", f"jobs/{job}.py"] if job in SCRIPTS else ["vorba", job]
    option = ""  # the one that this word may be a value of
    for word in arguments:
        prefix, value = "", word
        if word.startswith("-"):
            option, equals, value = word.partition("=")
            prefix = option + equals
        if value and _names_a_recipe(option) and _is_file(Path(value)):
            word = prefix + _ship(Path(value), recipes, ())
        if value and option != _TAKES_SEVERAL:
            option = ""
        words.append(word)
    if sum(len(text.encode()) for text in recipes.values()) > MOST_RECIPE_BYTES:
        raise UsageError(f"the recipe files are over {MOST_RECIPE_BYTES} bytes")
    return Entrypoint(tuple(words), recipes)


def _names_a_recipe(option: str) -> bool:
    is_short_for_it = len(option) > len("--re") and "--recipe".startswith(option)
    return is_short_for_it or (option.startswith("--") and option.endswith("recipe"))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as a name that is too long
        return False


def _ship(file: Path, recipes: dict[str, str], seen: tuple[Path, ...]) -> str:
    """Add the file, and the files that it extends, to `recipes`; return its path in the pod."""
    file = file.resolve()
    if file in seen:
        raise UsageError(f"{file}: the recipe extends itself")
    try:
        tree = yaml.safe_load(file.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise UsageError(f"{file}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict):
        raise UsageError(f"{file}: a recipe is a mapping of settings, as `vorba recipe` prints")
    if "extends" in tree and _is_file(base := file.parent / str(tree["extends"])):
        tree["extends"] = _ship(base, recipes, (*seen, file))
    name = f"recipe-{len(recipes)}.yaml"
    recipes[name] = yaml.safe_dump(tree, allow_unicode=True, sort_keys=False)
    return posixpath.join(RECIPE_FOLDER, name)
