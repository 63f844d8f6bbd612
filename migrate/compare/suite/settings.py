"""Validation of each mode's settings, and description of their differences."""

import json
from collections.abc import Callable, Iterator, Mapping

from migrate.compare.errors import CompareError
from migrate.compare.records import MODES, Mode
from migrate.compare.suite.spec import ModeOptions, Overrides
from migrate.native.forms import is_claude
from migrate.native.models import find_model, is_cloud_id
from migrate.native.settings import SAMPLING_KEYS

# An error factory that takes the mode, the setting's key, the cause and the remedy.
type SettingErrorFactory = Callable[[Mode, str, str, str], CompareError]

_RESERVED_KEYS = ("model", "system", "messages", "tools", "stream")


def check_settings(
    modes: Mapping[Mode, ModeOptions], create_error: SettingErrorFactory, overrides: Overrides
) -> None:
    for mode, options in modes.items():
        model = find_model(options.model)
        if model and model.is_retired and not is_cloud_id(options.model):
            raise CompareError(f"The model {options.model} is retired. Name another with --model.")
        # An unknown model on a custom server may accept sampling parameters.
        is_local_model = overrides.has_custom_server and not is_claude(options.model)
        accepts_sampling = model.accepts_sampling if model else is_local_model
        for key, value in options.settings.items():
            if key in _RESERVED_KEYS:
                cause = f"{key} can't be a setting, since compare sets it itself"
                raise create_error(mode, key, cause, "Remove it.")
            if key == "tool_choice" and mode == "legacy":
                cause = "tool_choice can't be a setting of the legacy mode, which has no tools"
                raise create_error(mode, key, cause, "Move it to the `settings` under `native`.")
            if key in SAMPLING_KEYS and not accepts_sampling:
                cause = f"the API rejects {key} for {options.model}"
                raise create_error(mode, key, cause, "Remove it, and raise `repeats` instead.")
            if key in ("betas", "stop_sequences") and not _is_string_list(value):
                cause = f"{key} is not a list of strings, got {_format_value(value)}"
                raise create_error(mode, key, cause, "Write it as one.")


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def describe_differences(modes: Mapping[Mode, ModeOptions]) -> Iterator[str]:
    """Yield a report note if the options of `modes` differ."""
    legacy, native = (
        {"model": modes[mode].model, "max_tokens": modes[mode].max_tokens} | modes[mode].settings
        for mode in MODES
    )
    differing = [
        f"{key} (legacy {_format_value(legacy.get(key))}, native {_format_value(native.get(key))})"
        for key in legacy | native
        if legacy.get(key) != native.get(key)
    ]
    if differing:
        yield f"The modes differ in more than the format: {'; '.join(differing)}."


def _format_value(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
