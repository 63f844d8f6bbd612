"""A/B comparison of the legacy and native tool formats on the same conversations."""
