"""Shell completion scripts, derived from the commands' own parsers."""

from argparse import Action
from collections.abc import Iterator

from hsamd.cli import COMMANDS, command_parser
from hsamd.schemas.gpus import GPUS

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


def _values(option: Action) -> str:
    return " ".join(GPUS if option.dest in ("target", "gpu") else map(str, option.choices or ()))


def bash() -> str:
    values, options = [], []
    for name, actions in _options():
        flags = " ".join(flag for action in actions for flag in action.option_strings)
        options.append(f'                {name}) words="{flags}" ;;')
        values += [
            f'            "{name} {a.option_strings[-1]}") words="{_values(a)}" ;;' for a in actions if _values(a)
        ]
    return _BASH.format(commands=" ".join(COMMANDS), values="\n".join(values), options="\n".join(options))


def zsh() -> str:
    return "autoload -Uz bashcompinit && bashcompinit\n" + bash()


def fish() -> str:
    lines = [f'complete -c hsamd -n __fish_use_subcommand -f -a {name} -d "{text}"' for name, text in COMMANDS.items()]
    for name, actions in _options():
        for action in actions:
            flags = " ".join(f"-l {flag[2:]}" if flag[1] == "-" else f"-s {flag[1:]}" for flag in action.option_strings)
            value = f' -x -a "{_values(action)}"' if _values(action) else " -r" * (action.nargs != 0)
            lines.append(f'complete -c hsamd -n "__fish_seen_subcommand_from {name}" {flags}{value}')
    return "\n".join(lines) + "\n"
