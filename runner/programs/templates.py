"""Fills `{{ name }}` in a suite's words from a case's parameters.

Templates have no loops, calls or attributes, and nothing in them can grow past a few thousand characters,
so a config costs bounded work whoever wrote it.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

from runner.errors import suggest
from runner.model import Params

MAX_CHARACTERS = 16_384
MAX_TERMS = 200
_MAX_BITS = 256
_FILTERS = "abs default float format int join length lower max min replace round string trim upper"
_TOO_LARGE = "a value in it grows past the limit"


@dataclass(frozen=True)
class _Template:
    jinja: Any = None
    names: tuple[str, ...] = ()  # as often as it uses them
    has_condition: bool = False
    problem: str | None = None


def _is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def render(text: str, params: Params) -> str:
    """Fills in one template. Raises ValueError, with a message for users."""
    if not _is_template(text):
        return text
    template = _template(text)
    problem = template.problem
    if not problem:
        try:
            if sum(len(str(params.get(name, ""))) for name in template.names) > MAX_CHARACTERS:
                raise ValueError(_TOO_LARGE)
            return str(_bounded(template.jinja.render(params)))
        except Exception as error:  # an expression can raise anything
            problem = _message(error)
            unknown = sorted(set(template.names) - params.keys())
            if unknown and type(error).__name__ == "UndefinedError":
                problem = f"the matrix does not set '{unknown[0]}'; {suggest(unknown[0], params)}"
    raise ValueError(f"template '{text:.60}': {problem}")


def render_words(words: Iterable[object], params: Params) -> list[str]:
    """Returns one argument for each word, except for a condition that gives nothing."""
    texts = list(map(str, words))
    if sum(map(len, filter(_is_template, texts))) > MAX_CHARACTERS:
        raise ValueError(f"the templates are longer than the limit of {MAX_CHARACTERS:,} characters in all")
    pairs = ((text, render(text, params)) for text in texts)
    return [word for text, word in pairs if word or not (text and _template(text).has_condition)]


def _message(error: Exception) -> str:
    return f"{getattr(error, 'message', None) or error!s:.200}"


def _bounded(value: Any) -> Any:
    if isinstance(value, int):
        too_large = value.bit_length() > _MAX_BITS
    else:
        too_large = len(str(value)) > MAX_CHARACTERS if isinstance(value, str | list | tuple) else False
    if too_large:
        raise ValueError(_TOO_LARGE)
    return value


def _check_widths(pattern: Any) -> None:
    if isinstance(pattern, str) and re.search(r"%[^a-zA-Z%]*(\d{4}|\*)|%\(", pattern):
        raise ValueError(_TOO_LARGE)


def _operate(operation: Callable[[Any, Any], Any], symbol: str) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if symbol == "%":
            _check_widths(left)
        elif not isinstance(left, int | float) or not isinstance(right, int | float):
            raise ValueError(f"{symbol} takes numbers; for one typed as text, use the int filter")
        elif symbol == "**" and abs(right) > _MAX_BITS:
            raise ValueError(_TOO_LARGE)
        return _bounded(operation(left, right))

    return checked


def _filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        given = [*arguments, *keywords.values()]
        if name == "format":
            _check_widths(str(given[0]))
        if name == "round" and any(isinstance(digits, int) and abs(digits) > 99 for digits in given[1:]):
            raise ValueError(_TOO_LARGE)
        if name in ("join", "replace") and sorted(len(str(each)) for each in given)[-2] > 256:
            raise ValueError(_TOO_LARGE)
        return _bounded(function(*arguments, **keywords))

    return checked


@cache
def _environment() -> Any:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        optimized=False,
        comment_start_string="\0",  # a shell's ${#list} opens no comment
        finalize=lambda value: str(value).lower() if isinstance(value, bool) else value,
    )
    environment.globals.clear()  # only parameters are names, and each rendering would copy these
    environment.filters = {name: _filter(name, environment.filters[name]) for name in _FILTERS.split()}
    environment.intercepted_binops = frozenset(("*", "**", "%"))
    for symbol in environment.intercepted_binops:
        environment.binop_table[symbol] = _operate(environment.binop_table[symbol], symbol)
    return environment


@cache
def _template(text: str) -> _Template:
    """Compiles a template. A refusal is cached too, as every case of the suite will ask."""
    from jinja2 import nodes

    try:
        tree = _environment().parse(text)
        if sum(1 for _ in tree.find_all(nodes.Expr)) > MAX_TERMS:
            raise ValueError(f"more than the limit of {MAX_TERMS} terms")
        statements = (
            node for node in tree.find_all(nodes.Stmt) if not isinstance(node, nodes.Output | nodes.If)
        )
        if any(statements) or tree.find((nodes.Call, nodes.Getattr)):
            raise ValueError("only expressions, filters and 'if' are allowed: no loops, calls or attributes")
        names = tuple(node.name for node in tree.find_all(nodes.Name))
        return _Template(_environment().from_string(tree), names, bool(tree.find((nodes.If, nodes.CondExpr))))
    except RecursionError:
        return _Template(problem="nested too deeply")
    except Exception as error:  # compiling works out the constant expressions
        return _Template(problem=_message(error))
