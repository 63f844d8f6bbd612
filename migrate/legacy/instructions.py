"""The call instructions that precede the definitions in a generated prompt."""

from migrate.legacy.dialect import ARGUMENTS, CALL, CALLS, TOOL_NAME

OPENING = "You can use tools to answer. To call one or more, write a block like this and stop:"
SKELETON = f"""\
{CALLS.open}
{CALL.open}
{TOOL_NAME.open}$TOOL_NAME{TOOL_NAME.close}
{ARGUMENTS.open}
<$PARAMETER_NAME>$PARAMETER_VALUE</$PARAMETER_NAME>
{ARGUMENTS.close}
{CALL.close}
{CALLS.close}"""
RULES = (
    f"Give each call its own {CALL.name} element, and each argument an element of its name. "
    "Write text as it is, without quotes, and arrays and objects as JSON. "
    "You will be sent the results, so never write them yourself."
)
LIST_HEADING = "These are the tools:"
