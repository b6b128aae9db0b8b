"""The entry of the `irdump` command, and of `python -m irdump`."""

import gc


def start() -> None:
    # Before the imports, which would set off several collections that free nothing.
    gc.disable()
    from irdump.cli.main import run

    run()


if __name__ == "__main__":
    start()
