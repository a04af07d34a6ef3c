"""Print the reference of the commands.

python scripts/command_reference.py > docs/commands.md
"""

import typer

from napari_anthesis.cli.main import app

print("# Commands\n\nA mistake ends a command with one message and a status other than 0.")
for name, command in typer.main.get_command(app).commands.items():
    print(f"\n## anthesis {name}\n\n{command.help}\n\n| Argument | Meaning |\n|---|---|")
    for own in command.params:
        names = ", ".join([*own.opts, *own.secondary_opts])
        names = names if names.startswith("-") else names.upper()
        usual = own.default is not None and not isinstance(own.default, bool) and not own.required
        print(f"| `{names}` | {own.help}{f' Default: {own.default}.' if usual else ''} |")
