"""Extract prompts and tools from source code, which is never edited or run."""
