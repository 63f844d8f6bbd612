"""The `tool-migrate rule` command."""

import textwrap
from collections.abc import Iterator

import click

from migrate.cli.config import SetupError
from migrate.cli.terminal import write_result
from migrate.findings import Command, Rule
from migrate.findings.catalog.discovery import load_rules
from migrate.findings.rule import ERROR, NOTE, WARNING
from migrate.lint.selection import matches_rule_names, parse_rule_names

_GROUP_DESCRIPTIONS = {
    "native": "What the API rejects in a request, and what is likely to be a mistake in one.",
    "legacy": "Mistakes in the legacy format itself, which are reported with `--allow-legacy` too.",
    "migration": "Legacy use that is left. `--allow-legacy` turns these off.",
    "input": "Input that can't be read. `--select` never hides these.",
    "convert": "What `convert` says about its own work.",
    "reply": "What is wrong with a reply that a model has just written.",
    "bridge": "What `run`, `serve`, `verify` and `migrate.bridged` say about a program's requests.",
    "compare": "What `compare` says about a suite or a log.",
}
_SEVERITY_PHRASES = {ERROR: "an error", WARNING: "a warning", NOTE: "a note", None: "not reported"}


def _complete_rule_name(
    context: click.Context, argument: click.Parameter, prefix: str
) -> list[str]:
    return [name for name in load_rules() if name.startswith(prefix)]


@click.command("rule", short_help="Explain a finding of any command, or list all rules.")
@click.argument("name", required=False, shell_complete=_complete_rule_name)
@click.option("--markdown", is_flag=True, help="Print the reference of all rules.")
def command(name: str | None, *, markdown: bool) -> None:
    """Explain the rule or the group NAME, or list all rules.

    \b
    Example:
      tool-migrate rule unanswered-call
    """
    try:
        names = parse_rule_names([name] if name else _GROUP_DESCRIPTIONS)
    except ValueError as error:
        raise SetupError(str(error)) from None
    rules = sorted(
        (rule for rule in load_rules().values() if matches_rule_names(rule, names)),
        key=lambda rule: (list(_GROUP_DESCRIPTIONS).index(rule.group), rule.name),
    )
    if markdown:
        write_result("\n".join(_format_reference(rules)))
    elif len(rules) == 1:
        write_result(_format_explanation(rules[0]))
    else:
        write_result(_format_table(rules))


def _format_table(rules: list[Rule]) -> str:
    width = max(len(rule.name) for rule in rules) + 2
    return "".join(
        f"{rule.name:{width}}{rule.severity:9}{rule.group:11}{rule.summary}\n" for rule in rules
    )


def _format_explanation(rule: Rule) -> str:
    bad, good = (
        textwrap.indent(example, "    ") for example in (rule.bad_example, rule.good_example)
    )
    heading = f"{rule.name} ({rule.severity}, group {rule.group})"
    examples = f"\nBad:\n{bad}\n\nGood:\n{good}\n" if rule.bad_example else ""
    return f"{heading}\n\n{rule.summary}\n\n{rule.explanation}\n{_format_overrides(rule)}{examples}"


def _format_overrides(rule: Rule) -> str:
    """Describe the commands in which `rule` has another severity, if there are any."""
    omitted_commands = {Command.CONVERT_WITH_LOSS, Command.BRIDGE, Command.REFUSAL}
    if rule.severity_by_command[Command.VERIFY] is rule.severity_by_command[Command.CHECK]:
        omitted_commands.add(Command.VERIFY)
    commands = (other for other in Command if other not in omitted_commands)
    sentences = [
        f"In {other.value} it is {_SEVERITY_PHRASES[rule.severity_by_command[other]]}."
        for other in commands
        if rule.severity_by_command[other] is not rule.severity
    ]
    return f"\n{' '.join(sentences)}\n" if sentences else ""


def _format_reference(rules: list[Rule]) -> Iterator[str]:
    yield "# Rules\n\nThis page is the output of `tool-migrate rule --markdown`.\n"
    for group, description in _GROUP_DESCRIPTIONS.items():
        yield f"## {group}\n\n{description}\n"
        for rule in (rule for rule in rules if rule.group == group):
            yield f"### {rule.name}\n"
            prose = f"{rule.summary}\n{rule.explanation}\n{_format_overrides(rule)}"
            yield f"**{rule.severity.title()}.** {prose}"
            if rule.bad_example:
                yield f"Bad:\n\n```text\n{rule.bad_example}\n```\n"
                yield f"Good:\n\n```text\n{rule.good_example}\n```\n"
