"""Shell completion scripts, derived from the commands' own parsers."""

from argparse import Action
from collections.abc import Iterable, Iterator

import hsamd.api.check  # noqa: F401 (it declares the rules)
from hsamd.analysis.diff import GATES
from hsamd.cli import COMMANDS, command_parser
from hsamd.lowering.backends import SHADER_TARGETS
from hsamd.lowering.tosa.options import EXTENSIONS, PROFILES
from hsamd.schemas.findings import RULES
from hsamd.schemas.gpu.table import PROCESSORS

_OPEN_CHOICES: dict[str, Iterable[str]] = {
    "target": PROCESSORS,
    "gpu": PROCESSORS,
    "fail_on": (*GATES, "all"),
    "ignore": RULES,
    "profile": PROFILES,
    "extension": EXTENSIONS,
}
"""For the options that take more than a parser can list, such as several words with commas."""

_BASH = """\
_hsamd() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} words=""
    if [ "$COMP_CWORD" = 1 ]; then
        words="{commands} --help --version"
    else
        case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{values}
            *) [[ $current == -* ]] && case ${{COMP_WORDS[1]}} in
{options}
            esac ;;
        esac
    fi
    COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _hsamd hsamd
"""


def _options() -> Iterator[tuple[str, list[Action]]]:
    for name in COMMANDS:
        yield name, [action for action in command_parser(name)._actions if action.option_strings]


def _values(command: str, option: Action) -> str:
    shaders = SHADER_TARGETS if (command, option.dest) == ("compile", "target") else ()
    return " ".join(map(str, [*_OPEN_CHOICES.get(option.dest, option.choices or ()), *shaders]))


def bash() -> str:
    values, options = [], []
    for name, actions in _options():
        flags = " ".join(flag for action in actions for flag in action.option_strings)
        options.append(f'                {name}) words="{flags}" ;;')
        for action in actions:
            if words := _values(name, action):
                values.append(f'            "{name} {action.option_strings[-1]}") words="{words}" ;;')
    return _BASH.format(commands=" ".join(COMMANDS), values="\n".join(values), options="\n".join(options))


def zsh() -> str:
    return "autoload -Uz bashcompinit && bashcompinit\n" + bash()


def fish() -> str:
    lines = [f'complete -c hsamd -n __fish_use_subcommand -f -a {name} -d "{text}"' for name, text in COMMANDS.items()]
    for name, actions in _options():
        for action in actions:
            flags = " ".join(f"-l {flag[2:]}" if flag[1] == "-" else f"-s {flag[1:]}" for flag in action.option_strings)
            value = "" if action.nargs == 0 else " -r"
            if words := _values(name, action):
                value = f' -x -a "{words}"'
            lines.append(f'complete -c hsamd -n "__fish_seen_subcommand_from {name}" {flags}{value}')
    return "\n".join(lines) + "\n"
