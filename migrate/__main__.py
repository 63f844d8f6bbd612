"""The entry point of `tool-migrate` and `python -m migrate`."""

import gc

lazy from migrate import cli


def main() -> None:
    # Few objects are in reference cycles, so garbage collection is made rare before any import.
    gc.set_threshold(200_000)
    try:
        cli.main(prog_name="tool-migrate")
    finally:
        gc.freeze()  # Skip the garbage collection at interpreter shutdown.


if __name__ == "__main__":
    main()
