"""Print the script that turns on Tab completion in a shell."""

from argparse import ArgumentParser, Namespace

from runner.cli import output


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        'In bash or zsh: eval "$(runner completion bash)". In fish: runner completion fish | source'
    )
    parser.add_argument("shell", type=str.lower, choices=["bash", "zsh", "fish"])


def execute(arguments: Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    output.write(shellcode(["runner"], shell=arguments.shell))
    return 0
