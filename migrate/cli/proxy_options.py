"""The options that `run` and `serve` share, and the proxy and summary built from them."""

import gc
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit
lazy import resource

import click

from migrate.bridge.proxy.child_environment import (
    API_URL_VARIABLES,
    BEDROCK_URL_VARIABLES,
    VERTEX_URL_VARIABLE,
    read_environment,
)
from migrate.bridge.proxy.offline_backend import OfflineBackend
from migrate.bridge.proxy.relay import Relay
from migrate.bridge.proxy.request import reject_json_constant
from migrate.bridge.proxy.server import Backend, Proxy
from migrate.bridge.proxy.upstreams import PUBLIC_API_URL, UpstreamConfig
from migrate.bridge.recording.replay import Replay
from migrate.bridge.recording.store import Recorder, read_recording
from migrate.bridge.summary import ProxySummary
from migrate.bridge.translate.options import VALUE_FORMS, Mode, Options
from migrate.cli.config import load_review_decisions
from migrate.cli.option_types import FiniteRange, is_http_url
from migrate.cli.terminal import format_finding, print_message
from migrate.findings import Command, InputError, create_findings, format_count
from migrate.model import JsonObject
from migrate.text.terminal_escape import escape_line

_ALLOCATIONS_BETWEEN_COLLECTIONS = 5_000
_MAX_OPEN_FILES = 10_000  # Each stream uses two descriptors; the usual limit is 256 or 1,024.
# Keys that --set rejects, with a remedy: they change the request's content or the reply's format.
_RESERVED_KEYS = {"model": "Use --model.", "messages": "", "prompt": "", "stream": ""}


def _resolve_url(
    variable_groups: Sequence[Sequence[str]],
    context: click.Context,
    option: click.Parameter,
    url: str | None,
) -> str | None:
    """Return `url`, or else the URL in the first of `variable_groups` that has one."""
    if not context.params.get("replay"):
        url = url or next(filter(None, map(_read_url, variable_groups)), None)
    parts = urlsplit(url) if url and is_http_url(url) else None
    if url and (parts is None or parts.query or parts.fragment or parts.username):
        # The message omits `url`, which may contain credentials.
        raise click.BadParameter("it must be http:// or https://, a host, and at most a path.")
    return url


def _read_url(variables: Sequence[str]) -> str | None:
    """Return the base URL that `variables` hold. They must agree, since all get one upstream."""
    environment = read_environment()
    urls = {
        # LiteLLM's variable may include the path of a route.
        name: url.rstrip("/").removesuffix("/v1/messages").removesuffix("/v1/complete")
        for name in variables
        if (url := environment.get(name))
    }
    if len(set(urls.values())) > 1:
        raise click.BadParameter(
            f"{' and '.join(urls)} hold different URLs, so a key for one could be sent to another. "
            "Name the upstream with this option."
        )
    return next(iter(urls.values()), None)


def _parse_settings(
    context: click.Context, option: click.Parameter, values: list[str]
) -> JsonObject:
    settings = {}
    for setting in values:
        key, _, value = setting.partition("=")
        if key in _RESERVED_KEYS:
            raise click.BadParameter(f"{key} is not a setting. {_RESERVED_KEYS[key]}".strip())
        try:
            settings[key] = json.loads(value, parse_constant=reject_json_constant)
        except ValueError:
            example = """service_tier='"auto"'"""
            message = f"{setting!r} is not KEY=JSON. A string needs its quotes, as in {example}."
            raise click.BadParameter(message) from None
    return settings


def _parse_models(
    context: click.Context, option: click.Parameter, values: list[str]
) -> dict[str, str]:
    """Return the replacements in `values` by original model. The key "" is the default."""
    models: dict[str, str] = {}
    for replacement in values:
        original, equals, target = (part.strip() for part in replacement.rpartition("="))
        if not target or (equals and not original):
            raise click.BadParameter(f"{replacement!r} is neither NEW nor OLD=NEW.")
        if models.setdefault(original, target) != target:
            raise click.BadParameter(f"{original or 'every model'} has two replacements.")
    return models


_OPTIONS = (
    click.option(
        "--mode",
        type=click.Choice([mode.value for mode in Mode]),
        help="What the model gets: native tools (the default), the program's own XML in a "
        "request that today's API takes, or the request as it is.",
    ),
    click.option(
        "--model",
        "models",
        metavar="[OLD=]NEW",
        multiple=True,
        callback=_parse_models,
        help="Replace every Claude model, or the one that the program calls OLD.",
    ),
    click.option(
        "--base-url",
        metavar="URL",
        callback=partial(_resolve_url, [API_URL_VARIABLES]),
        help="Anthropic's API. Default: $ANTHROPIC_BASE_URL, or the public one.",
    ),
    click.option(
        "--bedrock-url",
        metavar="URL",
        callback=partial(_resolve_url, [BEDROCK_URL_VARIABLES, ["AWS_ENDPOINT_URL"]]),
        help="Bedrock. Default: $ANTHROPIC_BEDROCK_BASE_URL, or what botocore would use.",
    ),
    click.option(
        "--vertex-url",
        metavar="URL",
        callback=partial(_resolve_url, [[VERTEX_URL_VARIABLE]]),
        help="Vertex, with its /v1. Default: $ANTHROPIC_VERTEX_BASE_URL, or Google's host for "
        "the request's location.",
    ),
    click.option(
        "--set",
        "settings",
        metavar="KEY=JSON",
        multiple=True,
        callback=_parse_settings,
        help="Add a setting, such as thinking, to each request.",
    ),
    click.option("--parallel-calls", is_flag=True, help="Allow several calls in one reply."),
    click.option(
        "--values",
        type=click.Choice(VALUE_FORMS),
        multiple=True,
        help="How the program reads values, if its prompt doesn't show that: a form of arrays, "
        "plain or cdata for text, or its library.",
    ),
    click.option(
        "--recover",
        is_flag=True,
        help="For native requests too, turn calls written as text into real ones.",
    ),
    click.option("--record", metavar="FILE", help="Append each exchange to a recording."),
    click.option(
        "--replay", metavar="FILE", is_eager=True, help="Answer from a recording, with no upstream."
    ),
    click.option(
        "--timeout",
        metavar="SECONDS",
        type=FiniteRange(0, min_open=True),
        default=UpstreamConfig().timeout,
        help="How long an upstream may be silent. Default: 600.",
    ),
)


def add_proxy_options[Function: Callable[..., Any]](command: Function) -> Function:
    """Add the options that populate `ProxyOptions` to `command`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class ProxyOptions:
    mode: str | None
    models: dict[str, str]
    base_url: str | None
    bedrock_url: str | None
    vertex_url: str | None
    settings: JsonObject
    parallel_calls: bool
    values: tuple[str, ...]
    recover: bool
    record: str | None
    replay: str | None
    timeout: float

    @property
    def selected_mode(self) -> Mode:
        return Mode(self.mode or Mode.NATIVE)

    @contextmanager
    def open_proxy(self, summary: ProxySummary, secret: str) -> Iterator[Proxy]:
        """Yield the configured proxy. This requires a running event loop."""
        replay = self._read_replay(summary) if self.replay else None
        recorder = self._open_recorder() if self.record else None
        summary.is_appending = bool(recorder and not recorder.was_empty)
        _prepare_process()
        try:
            yield Proxy(replay or self._create_relay(summary), summary, secret, recorder)
        finally:
            summary.was_git_excluded = bool(recorder and recorder.was_git_excluded)

    def _create_relay(self, summary: ProxySummary) -> Backend:
        options = Options(
            self.selected_mode,
            self.models.get(""),
            {original: target for original, target in self.models.items() if original},
            self.settings,
            parallel_calls=self.parallel_calls,
            recover=self.recover,
            values=self.values,
            is_mode_explicit=self.mode is not None,
            decisions=load_review_decisions(),
        )
        addresses = UpstreamConfig(
            self.base_url or PUBLIC_API_URL, self.bedrock_url, self.timeout, self.vertex_url
        )
        return Relay(options, addresses, summary.add_problem)

    def _read_replay(self, summary: ProxySummary) -> Backend:
        path = str(self.replay)
        if self.record and os.path.realpath(self.record) == os.path.realpath(path):
            raise click.UsageError("--record and --replay name the same file.")
        try:
            return OfflineBackend(Replay(read_recording(path, summary.add_problem)))
        except InputError as error:
            for finding in create_findings(error.problems, Command.CONVERT):
                line = f":{finding.line}" if finding.line else ""
                print_message(f"{escape_line(path)}{line}: {format_finding(finding)}")
            raise click.exceptions.Exit(2) from None

    def _open_recorder(self) -> Recorder:
        try:
            return Recorder(str(self.record), self.selected_mode)
        except FileNotFoundError:
            message = f"the directory {os.path.dirname(str(self.record))!r} doesn't exist. Make it."
            raise click.BadParameter(message, param_hint="--record") from None
        except OSError as error:
            message = f"{self.record!r} can't be appended to: {error.strerror}."
            raise click.BadParameter(message, param_hint="--record") from None

    def format_totals(self, summary: ProxySummary) -> str:
        """Return the request counts of `summary` as one line."""
        replay_source = self.replay and f"answered from {escape_line(self.replay)}"
        source = replay_source or f"in {self.selected_mode} mode"
        parts = [f"{format_count(summary.request_count, 'request')} {source}"]
        if summary.refused_count:
            parts.append(f"{summary.refused_count:,} refused")
        if self.record:
            parts.append(f"{summary.recorded_count:,} recorded in {escape_line(self.record)}")
        if summary.is_appending:
            parts.append("after those of an earlier run")
        if summary.unrecorded_count:
            parts.append(f"{summary.unrecorded_count:,} not recorded")
        return f"tool-migrate: {', '.join(parts)}."

    def print_git_notice(
        self, summary: ProxySummary, print_line: Callable[[str], None] = print_message
    ) -> None:
        if self.record and summary.was_git_excluded:
            notice = "holds private data, so it was added to git's info/exclude."
            print_line(f"tool-migrate: {escape_line(self.record)} {notice}")


def _prepare_process() -> None:
    """Tune garbage collection and the file descriptor limit for a long-running server."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        limit = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MAX_OPEN_FILES)
        if 0 <= soft < limit:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
