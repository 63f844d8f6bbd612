"""A large YAML text is stored compactly, and has the same data as a small one."""

import sys

from migrate.files.formats.yaml import load_yaml


def test_mappings_of_a_large_text_are_compact_and_independent():
    text = (
        "- &first {a: 1, b: 2}\n- {b: 3, a: 4}\n- {a: 5, b: 6}\n- *first\n- {}\n- {__class__: 7}\n"
    )
    small, large = (load_yaml(text + padding)[0] for padding in ("", "#" * 2**20))
    assert repr(large) == repr(small)
    assert large[3] is large[0]
    assert sys.getsizeof(large[0]) < sys.getsizeof(small[0])
    large[0]["c"] = 8
    assert large[2] == {"a": 5, "b": 6}
