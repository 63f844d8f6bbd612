QUESTION = "Who drew the harbor map of 1887?"


def search_catalog(words, year):
    return f"Shelf 12 has 1 record for {words} in {year}: M-204"


def read_record(identifier):
    return f"{identifier} was drawn by A. Lindqvist."


FUNCTIONS = {"search_catalog": search_catalog, "read_record": read_record}
