"""The JSON Schemas and the XSD, installed as `migrate.schemas`."""
