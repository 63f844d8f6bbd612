"""Discovery of the rules in the catalogue's modules."""

from importlib import import_module
lazy from pkgutil import iter_modules

from migrate.findings import catalog
from migrate.findings.rule import Rule


def load_rules() -> dict[str, Rule]:
    """Import every catalogue module, and return the rules by name."""
    return {
        value.name: value
        for module in iter_modules(catalog.__path__)
        for value in vars(import_module(f"{catalog.__name__}.{module.name}")).values()
        if isinstance(value, Rule)
    }
