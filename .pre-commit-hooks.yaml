- id: tool-migrate
  name: tool-migrate check
  description: Find what the API would reject, and legacy tool use that is left.
  entry: tool-migrate check --force-exclude
  language: python
  types: [text]
  require_serial: true
