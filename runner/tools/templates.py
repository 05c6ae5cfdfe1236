"""Fills `{{ name }}` in a suite's words from a case's parameters.

Templates have no loops, calls or attributes, and nothing in them can grow past a few thousand characters,
so a config costs bounded work whoever wrote it.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any

from runner.errors import suggest
from runner.model import Params

MAX_CHARACTERS = 16_384
_MAX_BITS = 256
_FILTERS = "abs default float format int join length lower max min replace round string trim upper"
_TOO_LARGE = "a value in it grows past the limit"


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def render(text: str, params: Params) -> str:
    """Raises ValueError, with a message for users."""
    if not is_template(text):
        return text
    try:
        template, names, _ = _compiled(text)
        return str(_bounded(template.render(params)))
    except Exception as error:  # an expression can raise anything
        problem = getattr(error, "message", None) or str(error)
        if type(error).__name__ == "UndefinedError" and (unknown := sorted(names - params.keys())):
            problem = f"the matrix does not set '{unknown[0]}'; {suggest(unknown[0], params)}"
        raise ValueError(f"template '{text:.60}': {problem}") from error


def render_words(words: Iterable[object], params: Params) -> list[str]:
    """One argument for each word, whatever it holds. A condition that gives nothing gives no argument."""
    pairs = ((text, render(text, params)) for text in map(str, words))
    return [word for text, word in pairs if word or not (is_template(text) and _compiled(text)[2])]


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
        elif symbol == "**" and abs(right) > _MAX_BITS:
            raise ValueError(_TOO_LARGE)
        elif isinstance(left, str | list | tuple) or isinstance(right, str | list | tuple):
            raise ValueError(f"{symbol} takes numbers; for one typed as text, use the int filter")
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
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        comment_start_string="\0",  # a shell's ${#list} opens no comment
        finalize=lambda value: str(value).lower() if isinstance(value, bool) else value,
    )
    environment.globals.clear()
    environment.filters = {name: _filter(name, environment.filters[name]) for name in _FILTERS.split()}
    environment.tests = {name: environment.tests[name] for name in ("defined", "undefined", "in")}
    environment.intercepted_binops = frozenset(("*", "**", "%"))
    for symbol in environment.intercepted_binops:
        environment.binop_table[symbol] = _operate(environment.binop_table[symbol], symbol)
    return environment


@cache
def _compiled(text: str) -> tuple[Any, set[str], bool]:
    """The template, the names that it uses, and whether it has a condition."""
    from jinja2 import nodes

    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"longer than the limit of {MAX_CHARACTERS:,} characters")
    tree = _environment().parse(text)
    statements = [node for node in tree.find_all(nodes.Stmt) if not isinstance(node, nodes.Output | nodes.If)]
    if statements or tree.find((nodes.Call, nodes.Getattr)):
        raise ValueError("only expressions, filters and 'if' are allowed: no loops, calls or attributes")
    names = {node.name for node in tree.find_all(nodes.Name)}
    return _environment().from_string(text), names, bool(tree.find((nodes.If, nodes.CondExpr)))
