"""The `tool-migrate convert` command."""

import json
import os
from collections.abc import Sequence
from itertools import chain
from typing import Literal, NamedTuple

import click

from migrate.cli.config import SetupError
from migrate.cli.inputs import Inputs, add_input_options, parse_options
from migrate.cli.summary import ConversionSummary
from migrate.cli.terminal import print_findings, print_message, show_progress, write_result
from migrate.codemod.options import MigrationOptions, Mode, Target
from migrate.codemod.outcome import FileOutcome
from migrate.codemod.run import Console, Migration
from migrate.files.discovery.input_file import InputFile
from migrate.files.discovery.walk import FileSearch
from migrate.files.io.process_pool import choose_job_count, get_file_size
from migrate.files.loader import STDIN
from migrate.findings.catalog import input_rules
from migrate.lint.converted import ConvertedChecker
lazy from migrate.cli.review_dialogue import review_sentences
lazy from migrate.codemod.eligibility.skipped_files import report_skipped_files
lazy from migrate.codemod.output_mirror import create_output_mirror
lazy from migrate.codemod.suspect_survey import collect_suspect_sentences, is_converted_file
lazy from migrate.files.discovery.prefilter import LEGACY, NATIVE
lazy from migrate.files.named_prompts import split_reference


class ConvertOptions(NamedTuple):
    to: Target
    out: str | None
    write: bool
    diff: bool
    review: bool
    only: Literal["tools"] | None
    allow_loss: bool
    allow_dirty: bool
    report: Literal["text", "json"]
    quiet: bool


@click.command("convert", short_help="Convert prompts and requests to the other format.")
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
@click.option(
    "--to",
    type=click.Choice(["json", "xml", "xml-messages"]),
    default="json",
    show_default=True,
    help="The form to convert to.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Write the results into this folder.",
)
@click.option("--write", is_flag=True, help="Migrate to native in place.")
@click.option("--diff", is_flag=True, help="Show what --write would do.")
@click.option(
    "--review", is_flag=True, help="First decide each sentence that may teach the XML format."
)
@click.option("--only", type=click.Choice(["tools"]), help="Give just the legacy definitions.")
@click.option("--allow-loss", is_flag=True, help="Convert even what can't be kept whole.")
@click.option("--allow-dirty", is_flag=True, help="Edit files that git could not restore.")
@click.option(
    "--report", type=click.Choice(["text", "json"]), default="text", help="The summary's format."
)
@click.option("--quiet", "-q", is_flag=True, help="Show no notes and no warnings.")
@add_input_options
@click.pass_context
def command(context: click.Context, /, **_: object) -> None:
    """Convert between legacy XML tool use and native JSON tool use.

    One file, or - for standard input, prints its result. For more, give --out, --diff or --write.

    \b
    Examples:
      tool-migrate convert agent.txt
      tool-migrate convert request.json --to xml
      tool-migrate convert . --diff
      tool-migrate convert . --review --write
    """
    args, inputs = parse_options(context, ConvertOptions)
    mode, constant = _select_mode(args, inputs.paths), None
    may_be_reference = mode == "print" and not os.path.lexists(inputs.paths[0])
    if may_be_reference and (reference := split_reference(inputs.paths[0])):
        inputs, constant = inputs._replace(paths=[reference[0]]), reference[1]
    options = MigrationOptions(
        inputs.build_read_options(),
        ConvertedChecker(),
        mode,
        args.to,
        only_tools=args.only == "tools",
        allow_loss=args.allow_loss,
        allow_dirty=args.allow_dirty,
        encoding=inputs.encoding,
        constant=constant,
    )
    if args.review:
        _review_files(args, inputs, options)
        if mode == "print" and _has_several_files(inputs.paths):
            print_message("Nothing was converted. For that, add --diff, --write or --out DIR.")
            return
        decisions = inputs.config.load_decisions()
        options = options._replace(read_options=options.read_options._replace(decisions=decisions))
    context.exit(_convert_files(args, inputs, options))


def _select_mode(args: ConvertOptions, paths: Sequence[str]) -> Mode:
    flags: dict[Mode, object] = {"out": args.out, "write": args.write, "diff": args.diff}
    modes = [mode for mode, value in flags.items() if value]
    if len(modes) > 1:
        raise click.UsageError("Give only one of --out, --write and --diff.")
    if not modes and not args.review and _has_several_files(paths):
        raise click.UsageError("Only one file can be printed. Add --diff, --write or --out DIR.")
    if (args.write or args.diff) and (STDIN in paths or args.to != "json" or args.only):
        raise click.UsageError("--write and --diff migrate whole files to native. Use --out DIR.")
    if args.only and args.to != "json":
        raise click.UsageError("--only tools gives native definitions. Leave --to out.")
    if args.out and args.out.endswith((".json", ".jsonl")) and not os.path.isdir(args.out):
        raise click.UsageError("--out takes a folder. To get one file, print it: `> FILE`.")
    if args.review and (stream := next(filter(_is_stream, paths), None)):
        raise click.UsageError(
            f"--review reads each file twice, and answers from standard input. Save {stream!r} as "
            "a file, and name that."
        )
    return modes[0] if modes else "print"


def _has_several_files(paths: Sequence[str]) -> bool:
    return len(paths) > 1 or os.path.isdir(paths[0])


def _is_stream(path: str) -> bool:
    return path == STDIN or (
        os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    )


def _create_search(
    args: ConvertOptions, inputs: Inputs, *, with_converted: bool = False
) -> FileSearch:
    """Return the search for the files to convert and, `with_converted`, to apply a review to."""
    prefilter = LEGACY if args.to == "json" else NATIVE
    output_directory = args.out and os.path.abspath(args.out)
    search = FileSearch(lambda path: prefilter, inputs.build_exclude_rules(), output_directory)
    return search._replace(is_always_selected=is_converted_file) if with_converted else search


def _review_files(args: ConvertOptions, inputs: Inputs, options: MigrationOptions) -> None:
    """Ask about the undecided suspect sentences of `inputs`, and save the answers."""
    entries = _create_search(args, inputs, with_converted=True).iter_files(inputs.paths)
    files = [file for file in entries if isinstance(file, InputFile)]
    for file in files:
        if not os.path.exists(file.path):
            raise SetupError(f"{file.path} doesn't exist. Check the path.")
    migration = Migration(options, files, list(filter(os.path.isdir, inputs.paths)))
    jobs = choose_job_count([file.path for file in files], inputs.jobs)
    with show_progress("Reading", lambda: len(files)) as advance:
        sentences = collect_suspect_sentences(files, migration, options, jobs, advance)
    review_sentences(sentences, inputs.config.review_path)


def _convert_files(args: ConvertOptions, inputs: Inputs, options: MigrationOptions) -> int:
    """Convert `inputs`, print the report, and return the exit status."""
    has_decisions = args.to == "json" and bool(options.read_options.decisions)
    search = _create_search(args, inputs, with_converted=has_decisions)
    entries = list(search.iter_files(inputs.paths))
    files = [file for file in entries if isinstance(file, InputFile)]
    paths, directories = [file.path for file in files], list(filter(os.path.isdir, inputs.paths))
    destination = create_output_mirror(inputs.paths, args.out) if args.out else None
    migration = Migration(options, files, directories, destination)
    is_json_report = args.report == "json"
    summary, status = ConversionSummary(options, as_json=is_json_report), 0
    # A JSON report replaces a diff on standard output, but not a converted document.
    is_output_suppressed = is_json_report and options.mode != "print"
    write_output = (lambda text: None) if is_output_suppressed else write_result
    with show_progress("Converting", lambda: sum(map(get_file_size, paths))) as advance:
        outcomes = migration.iter_outcomes(
            choose_job_count(paths, inputs.jobs), Console(write_output, advance)
        )
        if options.in_place and directories:
            skipped = report_skipped_files(_create_search(args, inputs), directories, entries)
            outcomes = chain(outcomes, skipped)
        for outcome in outcomes:
            findings = outcome.errors if args.quiet else outcome.findings
            if findings and not is_json_report:
                print_findings(findings, err=True)
            for text in outcome.output_chunks:
                write_output(text)
            summary.add_outcome(outcome)
            status = max(status, _compute_exit_status(outcome))
    if is_json_report:
        print_message(json.dumps(summary.to_json(), indent=2), err=options.mode == "print")
    elif options.mode != "print":
        print_message("\n".join(summary.format_lines()))
    elif summary.manual_tasks:
        print_message("\n".join(summary.manual_tasks.format_lines()).lstrip())
    if not is_json_report and (advice := summary.format_review_advice()):
        print_message(advice)
    return status


def _compute_exit_status(outcome: FileOutcome) -> int:
    rules = {error.finding.rule for error in outcome.errors}
    return 2 if input_rules.UNOPENABLE_PATH.name in rules else int(bool(rules))
