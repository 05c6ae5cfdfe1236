"""GPU families: which names a device answers to, from general to specific."""

import re

from runner.errors import UsageError, suggest

Chain = tuple[str, ...]

_ARCHITECTURES = {
    "pascal": (60, 61, 62),
    "volta": (70, 72),
    "turing": (75,),
    "ampere": (80, 86, 87, 88),
    "ada": (89,),
    "hopper": (90,),
    "blackwell": (100, 101, 103, 110, 120, 121),
    "rubin": (107,),
}
_MODELS = {
    60: "p100",
    70: "v100",
    75: "t4",
    80: "a30 a100 a800",
    86: "a2 a10 a10g a16 a40",
    89: "l4 l20 l40 l40s",
    90: "gh200 h20 h100 h200 h800",
    100: "b100 b200 gb200",
    103: "b300 gb300",
    107: "vr200",
    121: "gb10",
}
_CAPABILITY_OF = {model: capability for capability, models in _MODELS.items() for model in models.split()}
_ROOTS = ("nvidia", "amd", "intel", "cpu")
# TheRock's CI suffixes, and the feature flags that ROCm's banners append.
_DECORATION = re.compile(r"-(dcgpu|dgpu|igpu|all)$|:.*")


def chain(name: str) -> Chain:
    """Returns the families that contain the one named, from the most general, and then that one."""
    family = _DECORATION.sub("", name.strip().lower())
    if family in _ROOTS:
        return (family,)
    if family in _ARCHITECTURES:
        return ("nvidia", family)
    if family in _CAPABILITY_OF:
        return (*chain(f"sm_{_CAPABILITY_OF[family]}"), family)
    if match := re.fullmatch(r"sm_?(\d{2,3})[af]?", family):
        architecture = [key for key, members in _ARCHITECTURES.items() if int(match[1]) in members]
        return ("nvidia", *architecture, f"sm_{match[1]}")
    if match := re.fullmatch(r"gfx(\d{2,3})[0-9a-fx]", family):
        return tuple(dict.fromkeys(("amd", f"gfx{match[1]}x", family)))
    known = [*_ROOTS, *_ARCHITECTURES, "sm_90", "gfx94X", "gfx942", "gfx950", "gfx110X", *_CAPABILITY_OF]
    raise UsageError(f"unknown GPU family '{name}'; {suggest(name, known)}")


def nvidia_chain(major: int, minor: int, product: str) -> Chain:
    models = [word for word in re.split(r"\W+", product.lower()) if word in _CAPABILITY_OF]
    return (*chain(f"sm_{major}{minor}"), *models[:1])
