"""The checks. `migrate.lint.registry` discovers every module of this package."""
