"""The linter. Rules are documented in `migrate.findings.catalog`, and checked in `rules`."""
