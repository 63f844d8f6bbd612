"""Loading of a suite, prompt or log as cases, each with a first request for both modes."""
