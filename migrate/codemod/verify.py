"""Verifies an edit plan before anything is written."""

from migrate.codemod.options import MigrationOptions
from migrate.codemod.plan.edits import EditPlan
from migrate.conversion import read_source
from migrate.files.document import Document
from migrate.findings import Problem
from migrate.findings.catalog.convert_rules import NOT_EDITABLE
from migrate.findings.positions import ROOT_PATH
from migrate.text.edits import apply_edits


def verify_plan(plan: EditPlan, document: Document, options: MigrationOptions) -> list[Problem]:
    """Return the problems that prevent applying `plan` to `document`.

    An independent parser must read the planned data, and no edited prompt may need a second edit.
    """
    as_prompt = options.read_options._replace(supplied_tools=(), read_as="prompt")
    if any(read_source(prompt, as_prompt).prompt.edits for prompt in plan.prompts):
        cause = "the edited text would still hold legacy blocks"
        return [NOT_EDITABLE.create_problem(ROOT_PATH, cause, "Use --out, and edit it by hand.")]
    editor = document.editor
    if (
        editor
        and plan.data is not None
        and not editor.verify_edited_text(apply_edits(document.text, plan.edits), plan.data)
    ):
        cause = "this file can't be edited so that only the converted values change"
        remedy = (
            "Use --out, and merge the result. "
            "The usual cause is a repeated key, a YAML anchor or tag, or text that "
            "the string's quoting can't represent."
        )
        return [NOT_EDITABLE.create_problem(ROOT_PATH, cause, remedy)]
    return []
