"""Commands with actions of their own, as in `runner baseline accept`."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Mapping


def add_debug(parser: ArgumentParser) -> None:
    parser.add_argument("--debug", action="store_true", help="show tracebacks")


def add_actions(
    parser: ArgumentParser, purposes: Mapping[str, str], add_common: Callable[[ArgumentParser], None]
) -> dict[str, ArgumentParser]:
    """Adds a sub-parser for each action, of which the first is the default.

    Common flags may stand before or after an action.
    """
    add_common(parser)
    default = next(iter(purposes))
    subparsers = parser.add_subparsers(dest="action", metavar="ACTION", help=f"default: {default}")
    parser.set_defaults(action=default)
    actions = {
        name: subparsers.add_parser(name, help=text, description=text) for name, text in purposes.items()
    }
    for action in actions.values():
        add_common(action)
        add_debug(action)
        for flag in action._actions:  # or its default would undo a flag given before the action
            flag.default = SUPPRESS
    return actions
