"""Convert a definition's parameters into a JSON Schema."""

from collections.abc import Sequence
from contextlib import suppress

from migrate.findings import quote
from migrate.findings.catalog import syntax_rules
from migrate.legacy import dialect
from migrate.legacy.dialect import DEFAULT, ENUM, NAME, PARAMETER_FIELDS, PROPERTIES, REQUIRED, TYPE
from migrate.legacy.parse.definitions import parameter_lists
from migrate.legacy.parse.definitions.fields import FieldReader, TemplateError, list_fields
from migrate.legacy.parse.definitions.optional_marks import Marks, find_marks, mentions_default
from migrate.legacy.parse.definitions.parameter_lists import PARAMETER_TAGS, is_typed_key
from migrate.legacy.parse.elements.content import (
    extract_json,
    extract_prose,
    is_json,
    parse_attributes,
)
from migrate.legacy.parse.elements.tree import TEXT
from migrate.legacy.parse.markup import Element
from migrate.legacy.values.bounds import add_bound
from migrate.legacy.values.choices import read_choices
from migrate.legacy.values.literals import read_json, read_literal
from migrate.legacy.values.type_names import ParsedType, read_type
from migrate.model import Json, JsonObject
from migrate.templates import is_placeholder_name

# Fields by role. A role is the canonical tag of a field, or the keyword of a bound.
type Fields = dict[str, list[Element]]
type Parameter = tuple[str | None, JsonObject, bool]  # A name, a schema and whether it is required.

_FLAGS = (REQUIRED.name, dialect.OPTIONAL.name)
# These may be repeated in one parameter, and their values are merged.
_REPEATABLE = (ENUM.name, PROPERTIES.name, TYPE.name, *_FLAGS)
# Later keywords depend on the earlier ones, as a default does on the type of the items.
_LAST_KEYWORDS = (
    "exclusiveMinimum",
    "exclusiveMaximum",
    ENUM.name,
    dialect.CONST.name,
    dialect.JSON_SCHEMA.name,
    DEFAULT.name,
)
_KEYWORD_RANKS = {keyword: rank for rank, keyword in enumerate(_LAST_KEYWORDS, 1)}
_UNTYPED_ROLES = frozenset({NAME.name, dialect.DESCRIPTION.name, DEFAULT.name, *_FLAGS})
_NON_KEYWORD_ROLES = frozenset({NAME.name, TYPE.name, dialect.DESCRIPTION.name, *_FLAGS})
_NON_KEYWORD_TAGS = frozenset({*dialect.PARAMETER_NAME, TEXT})
_FLAG_REMEDY = f"Write {REQUIRED.open}true{REQUIRED.close}, or false, to say which it is."


class SchemaReader(FieldReader):
    """A parser for the parameters of one definition."""

    def add_members(self, parameter_list: Element, parent: JsonObject) -> None:
        """Add the parameters in `parameter_list` to the object schema `parent`."""
        if literal := _parse_json_schema(parameter_list) or self._read_tagged_schema(
            parameter_list
        ):
            parent.update(literal)
            return
        properties = parent.setdefault("properties", {})
        required, required_lists = parent.pop("required", []), []
        for source, fields in parameter_lists.iter_parameters(self, parameter_list):
            if source.tag in REQUIRED:
                required_lists.append(source)
                continue
            name, schema, is_required = self._read_parameter(fields, source)
            if name is None:
                cause, remedy = "this parameter has no name", f"Add a {NAME.open}."
                raise self.markup.create_error(syntax_rules.MISSING_NAME, source, cause, remedy)
            if name in properties:
                self._report_duplicate(name, source, is_equal=properties[name] == schema)
            elif is_required:
                required.append(name)
            properties[name] = schema
        if required:
            parent["required"] = required
        self.apply_required_lists(required_lists, parent)

    def _read_tagged_schema(self, parameter_list: Element) -> JsonObject | None:
        """Parse LiteLLM's form: the schema in one `<parameter>`, with a tag per keyword."""
        match parameter_list.children:
            case [child] if child.tag in dialect.PARAMETER:
                fields = child.children or ()
            case _:
                return None
        if any(field.children or field.tag in _NON_KEYWORD_TAGS for field in fields):
            return None
        schema = {self.markup.get_original_tag(field): _parse_value(field) for field in fields}
        return schema if isinstance(schema.get(PROPERTIES.name), dict) else None

    def apply_required_lists(self, required_lists: Sequence[Element], parent: JsonObject) -> None:
        """Replace `required` in `parent` if any of `required_lists` names parameters."""
        required_lists = [element for element in required_lists if self.read_flag(element) is None]
        if required_lists:
            names = [
                str(name) for element in required_lists for name in self.read_enum(element, {})
            ]
            parent["required"] = list(dict.fromkeys(names))

    def read_subschema(self, element: Element) -> JsonObject:
        """Return the schema of the item or option `element`, from its fields or its type name."""
        if literal := _parse_object_literal(element):
            return literal
        fields = list_fields(element) or [element._replace(tag=TYPE.name)]
        if len(fields) == 1 and fields[0].tag == dialect.ITEM.name:
            return self.read_subschema(fields[0])
        # Beside schema fields, `<name>` only labels the item. Beside keys, it is a key.
        roles = {PARAMETER_FIELDS.get(field.tag) for field in fields}
        is_labelled = bool(roles - {None, NAME.name})
        names = [
            field for field in fields if field.tag in dialect.PARAMETER_NAME and not field.children
        ]
        other_fields = [
            field for field in fields if field.tag not in dialect.PARAMETER_NAME or field.children
        ]
        _, schema, _ = self._read_parameter(other_fields, element)
        if names and not is_labelled:
            notes = [
                schema.get("description"),
                *(self.format_note(name, (), is_key=True) for name in names),
            ]
            schema["description"] = "\n".join(filter(None, notes))
        return schema

    def add_json_schema(self, field: Element, schema: JsonObject) -> None:
        keywords = extract_json(self.markup, field)
        if not isinstance(keywords, dict):
            cause = f"{dialect.JSON_SCHEMA.open} holds no JSON object"
            remedy = "Put braces around it."
            raise self.markup.create_error(syntax_rules.MALFORMED_BLOCK, field, cause, remedy)
        schema.update(keywords)

    def _report_duplicate(self, name: str, source: Element, *, is_equal: bool) -> None:
        cause = f"the parameter {quote(name)} is defined twice"
        if not is_equal:
            rule = syntax_rules.DUPLICATE_PARAMETER
            raise self.markup.create_error(rule, source, f"{cause}, differently", "Keep one.")
        self.add_problem(syntax_rules.REPEATED_PARAMETER, source, cause, "Remove one.")

    def _read_parameter(self, elements: Sequence[Element], source: Element) -> Parameter:
        fields, notes = self._group_by_role(elements, source)
        name = self._read_name(fields[NAME.name][0]) if NAME.name in fields else None
        declared_type = self._read_types(fields.get(TYPE.name, ()), notes)
        schema = declared_type.schema
        for element in fields.get(dialect.DESCRIPTION.name, ()):
            if (description := extract_prose(self.markup, element)) or is_json(element):
                schema["description"] = description
        marks = find_marks(schema.get("description", ""))
        if not _NON_KEYWORD_ROLES.issuperset(fields):
            is_typed = TYPE.name in fields and declared_type.is_known
            self._add_keywords(fields, schema, notes, is_typed=is_typed)
        flags = self._read_flags(fields, notes)
        if self.markup.masked_comments:
            notes += self.claim_masked_comments(source)
        if any(notes):
            schema["description"] = "\n".join(filter(None, [schema.get("description"), *notes]))
        if name is None:
            return name, schema, False
        if _UNTYPED_ROLES.issuperset(fields):
            schema = {"type": "string", **schema}
            cause = f"the parameter {quote(name)} has no type"
            remedy = f"It is taken as a string. Add a {TYPE.open}."
            self.add_problem(syntax_rules.MISSING_TYPE, source, cause, remedy)
        optional = declared_type.is_optional or DEFAULT.name in fields
        if optional or declared_type.is_required:
            required = marks.required or declared_type.is_required
            marks = Marks(marks.optional or optional, required, marks.unclear)
        return name, schema, self._is_required(name, source, schema, flags, marks)

    def _is_required(
        self, name: str, source: Element, schema: JsonObject, flags: set[bool | None], marks: Marks
    ) -> bool:
        """Resolve requiredness: `flags` override `marks`, and the default is required."""
        if len(flags) == 1 and None not in flags:
            return True in flags
        if None in flags or (not flags and marks.unclear and not marks.optional):
            cause = f"{quote(name)} is taken as required, since its mark can't be understood"
            self.add_problem(syntax_rules.UNCLEAR_OPTIONAL, source, cause, _FLAG_REMEDY)
        elif flags or (marks.optional and marks.required):
            cause = f"{quote(name)} is marked both optional and required, and is taken as required"
            self.add_problem(syntax_rules.UNCLEAR_OPTIONAL, source, cause, _FLAG_REMEDY)
        elif marks.optional:
            return False
        elif mentions_default(str(schema.get("description"))):
            cause = f"{quote(name)} is required, though its description mentions a default"
            self.add_problem(syntax_rules.DEFAULT_IN_DESCRIPTION, source, cause, _FLAG_REMEDY)
        return True

    def _read_flags(self, fields: Fields, notes: list[str]) -> set[bool | None]:
        flags = set()
        for role in _FLAGS:
            for field in fields.get(role, ()):
                flag = self.read_flag(field, is_negated=role in dialect.OPTIONAL)
                if flag is None and role in REQUIRED and PROPERTIES.name in fields:
                    continue  # It lists the required properties.
                flags.add(flag)
                notes += [self.format_note(field, ())] if flag is None else []
        return flags

    def _may_have_keys(self, fields: Sequence[Element], parent: Element) -> bool:
        """Return whether the unknown tags among the `fields` of `parent` are an object's keys."""
        types = (field for field in fields if field.tag in TYPE and not field.children)
        if declared_type := next(types, None):
            return (
                read_type(extract_prose(self.markup, declared_type)).schema.get("type") == "object"
            )
        return parent.tag not in dialect.PARAMETER or any(map(is_typed_key, fields))

    def _group_by_role(
        self, elements: Sequence[Element], parent: Element
    ) -> tuple[Fields, list[str]]:
        """Group the `elements` of `parent` by role, and return the rest as description lines."""
        fields: Fields = {
            role: [field]
            for field in elements
            if (role := PARAMETER_FIELDS.get(field.tag))
            and not (field.children or field.attributes)
        }
        if len(fields) == len(elements):  # Distinct leaves contain no property or note.
            return fields, []
        fields, notes, has_keys = {}, [], self._may_have_keys(elements, parent)
        for field in elements:
            role = PARAMETER_FIELDS.get(field.tag) or dialect.BOUNDS.get(field.tag.replace("_", ""))
            is_group = field.tag in dialect.PARAMETER_GROUPS and field.children
            if field.tag in PARAMETER_TAGS or is_group or (has_keys and is_typed_key(field)):
                role, field = PROPERTIES.name, field._replace(children=[field])
            if role == NAME.name and role in fields:
                cause = "this parameter has two names"
                remedy = f"Give each a {dialect.PARAMETER.open}."
                raise self.markup.create_error(syntax_rules.MALFORMED_BLOCK, field, cause, remedy)
            if role and (role not in fields or role in _REPEATABLE):
                fields.setdefault(role, []).append(field)
            else:
                notes.append(self.format_note(field, PARAMETER_FIELDS, is_key=has_keys))
            if role == NAME.name and field.attributes:
                fields |= {flag.tag: [flag] for flag in list_fields(field) if flag.tag in _FLAGS}
        return fields, notes

    def _read_name(self, element: Element) -> str | None:
        name = extract_prose(self.markup, element)
        if name.isidentifier() or is_json(element):
            return name
        # Names such as $filter are OData options, unlike a template's $NAME.
        is_query_option = name[:1] == "$" and name[1:].isalnum() and name[1].islower()
        if not is_query_option and is_placeholder_name(name):
            raise TemplateError
        return name or None

    def _read_types(self, elements: Sequence[Element], notes: list[str]) -> ParsedType:
        merged = None
        for element in elements:
            type_name = extract_prose(self.markup, element)
            if not type_name:
                continue
            # An XML library escapes the brackets of a type such as Array<string>.
            parsed = read_type(type_name.replace("&lt;", "<").replace("&gt;", ">"))
            merged = merged.merge(parsed) if merged else parsed
            if not parsed.is_known:
                notes.append(f"Type: {type_name}")
                cause = f"{quote(type_name)} is not a known type"
                remedy = "It is kept in the description. Name a JSON type, such as string."
                self.add_problem(syntax_rules.UNKNOWN_TYPE, element, cause, remedy)
        return merged or ParsedType({})

    def _add_keywords(
        self, fields: Fields, schema: JsonObject, notes: list[str], *, is_typed: bool
    ) -> None:
        """Add `fields` to `schema`. Unless `is_typed`, infer an object or array type."""
        for role, json_type in ((PROPERTIES.name, "object"), (dialect.ITEMS.name, "array")):
            if role in fields and not is_typed:
                schema.setdefault("type", json_type)
        roles = [role for role in fields if role not in _NON_KEYWORD_ROLES]
        for role in sorted(roles, key=lambda role: _KEYWORD_RANKS.get(role, 0)):
            for field in fields[role]:
                if not self._add_keyword(role, field, schema):
                    notes.append(self.format_note(field, ()))
        if PROPERTIES.name in fields:
            self.apply_required_lists(fields.get(REQUIRED.name, ()), schema)

    def _add_keyword(self, role: str, field: Element, schema: JsonObject) -> bool:
        """Add `field` to `schema`. Return false if no keyword can represent it."""
        match role:
            case ENUM.name:
                return self._add_choices(field, schema)
            case PROPERTIES.name:
                self.add_members(field, schema)
            case dialect.JSON_SCHEMA.name:
                self.add_json_schema(field, schema)
            case _ if role not in dialect.BOUNDS.values():
                schema |= self._read_keyword(role, field, schema)
            case _:
                with suppress(ValueError):
                    return add_bound(
                        schema, role, read_json(extract_prose(self.markup, field).lower())
                    )
                return False
        return True

    def _read_keyword(self, role: str, field: Element, schema: JsonObject) -> JsonObject:
        match role:
            case dialect.ITEMS.name:
                return {"items": self.read_subschema(field)}
            case dialect.ENTRY.name:
                values = (part for part in list_fields(field) if part.tag in dialect.VALUE)
                value = next(values, None)
                return {"additionalProperties": self.read_subschema(value)} if value else {}
            case dialect.CONST.name:
                return {"const": self.read_value(field, schema)}
            case dialect.REFERENCE.name:
                name = parse_attributes(field.attributes).get("name") or field.raw.strip()
                return {"$ref": f"#/$defs/{name}"}
        # In Python, a default of `None` only marks the parameter as optional.
        return {} if field.raw.strip() == "None" else {"default": self.read_default(field, schema)}

    def _add_choices(self, field: Element, schema: JsonObject) -> bool:
        options = field.children or ()
        tags = {part.tag for option in options for part in list_fields(option)}
        if tags and (TYPE.name in tags or tags.isdisjoint((*NAME, *dialect.VALUE))):
            schema["anyOf"] = [
                self.read_subschema(option) for option in self.collect_options(field)
            ]
        elif options or field.raw.strip():
            enum_schema = schema
            if schema.get("type") == "array" and not self._has_array_choices(field):
                enum_schema = schema.setdefault("items", {})
            enum_schema["enum"] = [
                *enum_schema.get("enum", ()),
                *self.read_enum(field, enum_schema),
            ]
        return "anyOf" in schema or not tags

    def _has_array_choices(self, field: Element) -> bool:
        choices = (
            [] if field.children else read_choices(extract_prose(self.markup, field), {}).values
        )
        return not field.children and all(isinstance(choice, list) for choice in choices)


def _parse_json_schema(parameter_list: Element) -> JsonObject | None:
    literal = _parse_object_literal(parameter_list)
    return normalize_object_schema(literal) if literal else None


def _parse_object_literal(element: Element) -> JsonObject | None:
    if element.children is None and element.raw.lstrip().startswith("{"):
        value = _parse_value(element)
        return value if isinstance(value, dict) else None
    return None


def _parse_value(element: Element) -> Json:
    text = element.raw.strip()
    with suppress(ValueError):
        if text.startswith(("{", "[")) or text in ("True", "False"):
            return read_literal(text)
    return text


def normalize_object_schema(literal: JsonObject) -> JsonObject | None:
    """Return `literal` as an object schema. It may be complete, or only the properties."""
    if isinstance(literal.get("properties"), dict) or literal.get("type") == "object":
        return literal
    if literal and all(isinstance(member, dict) for member in literal.values()):
        return {"properties": literal, "required": list(literal)}
    return None
