"""The forms in which a program may read argument values."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from migrate.legacy.dialect import ITEM
from migrate.legacy.values.shapes import Shape

FORM_CHOICES = (
    "Name the form that the program reads, with --values FORM or, in migrate.bridged, "
    'values="FORM": --values json writes <v>["a", true]</v>; '
    "--values python writes <v>['a', True]</v>; "
    "--values items writes <v><item>a</item><item>true</item></v>; "
    "--values repeated writes <v>a</v><v>true</v>. The last two write objects as child elements. "
    "Or name its library, with --values langchain or --values tool_use_package."
)


class Form(StrEnum):
    """How an array or an object is written. `ITEMS` and `REPEATED` are for arrays only."""

    JSON = "json"
    PYTHON = "python"
    ITEMS = "items"
    REPEATED = "repeated"
    ELEMENTS = "elements"


LITERAL_FORMS = frozenset({Form.JSON, Form.PYTHON})


class ValueStyle(NamedTuple):
    """How a value is written. `arrays` and `objects` are `None` where the form is unknown."""

    arrays: Form | None = None
    objects: Form | None = None
    item_tag: str = ITEM.name
    has_python_booleans: bool = False
    has_cdata: bool = False

    def fill_forms(self, fallback: ValueStyle) -> ValueStyle:
        """Return this style with each unknown form taken from `fallback`."""
        style = self._replace(objects=self.objects or fallback.objects)
        if self.arrays:
            return style
        return style._replace(arrays=fallback.arrays, item_tag=fallback.item_tag)

    def apply_option(self, forms: Collection[str]) -> ValueStyle:
        """Return this style as overridden by `forms`, the values of the `--values` option."""
        has_cdata = "cdata" in forms or (self.has_cdata and "plain" not in forms)
        style = self._replace(has_cdata=has_cdata)
        arrays = select_form(forms)
        if arrays is None:
            return style
        return style._replace(
            arrays=arrays,
            objects=arrays if arrays in LITERAL_FORMS else Form.ELEMENTS,
            item_tag=self.item_tag if self.arrays is arrays else ITEM.name,
            has_python_booleans=self.has_python_booleans or Form.PYTHON in forms,
        )

    def covers_shape(self, shape: Shape) -> bool:
        """Return whether the forms are known for a value of `shape` and its direct members."""
        members = (
            [shape.item] if "array" in shape.kinds else map(shape.resolve_property, shape.declared)
        )
        kinds = shape.kinds.union(*(member.kinds for member in members))
        forms = {"array": self.arrays, "object": self.objects}
        return all(form for kind, form in forms.items() if kind in kinds)


def select_form(forms: Collection[str]) -> Form | None:
    """Return the form of arrays that `forms`, the values of the `--values` option, name."""
    precedence = Form.REPEATED, Form.ITEMS, Form.PYTHON, Form.JSON
    return next((form for form in precedence if form in forms), None)
