"""File conversion in four stages: `eligibility`, `plan`, `verify` and `apply`."""
