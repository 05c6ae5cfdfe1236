"""The configs, schemas and templates that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them under data/; a checkout keeps them beside the package.
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

CONFIGS = _ROOT / "configs"
SCHEMAS = _ROOT / "schemas"
TEMPLATES = _ROOT / "templates"
