"""The program's commands, flags and variables, from its help."""

import re
from collections.abc import Iterator

from listing import line
from project import PROGRAM, output

ENTRY = re.compile(r"^(?: {2}| {6})(?=[-<\[])", re.M)
FLAG = re.compile(r"(?:(-\w)(?:, )?)?(--[\w-]+)?( <\S+>)?")


def lines(*words: str) -> Iterator[str]:
    subject = " ".join(["tallymark", *words])
    text = output(PROGRAM, "help", *words)
    yield line(subject, "command")
    usage = text.partition("Usage: ")[2].splitlines()[0]
    yield from (line(subject, f"demands {it}") for it in required(usage))
    for position, entry in enumerate(ENTRY.split(text)[1:], 1):
        yield from (line(subject, fact) for fact in facts(entry, position))
    commands = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\S+)", commands, re.M):
        if name != "help":
            yield from lines(*words, name)


def required(usage: str) -> Iterator[str]:
    """Arguments go by their position, since their names are only for the reader."""
    usage = re.sub(r"\[.*?\]", "", usage)
    yield from re.findall(r"(?<= )--?[\w-]+", usage)
    arguments = re.findall(r"<.*?>", re.sub(r"--?[\w-]+ <.*?>", "", usage))
    yield from (f"argument {position}" for position, _ in enumerate(arguments, 1))


def facts(entry: str, position: int) -> Iterator[str]:
    if entry.startswith("-") and (flag := FLAG.match(entry)):
        short, long, value = flag.groups()
        name = long or short
        yield f"{name} {'takes a value' if value else 'is a switch'}"
        if short and long:
            yield f"{name} is also {short}"
    else:
        name = f"argument {position}"
        yield name + " can be repeated" * entry.split()[0].endswith("...")
    yield from (f"{name} reads {it}" for it in re.findall(r"\[env: (\w+)", entry))
    # A default of several words is prose, which may be reworded.
    yield from (f"{name} defaults to {it}" for it in re.findall(r"\[default: (\S+)\]", entry))
    inline = re.findall(r"\[possible values: (.*?)\]", entry)
    listed = re.findall(r"^ +- ([\w-]+)", entry.partition("Possible values:")[2], re.M)
    yield from (f"{name} accepts {it}" for it in listed + [*inline, ""][0].split(", ") if it)
