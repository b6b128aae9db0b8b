"""Graph and arena names must be unique in a module, and few sources promise that."""


class UniqueNames:
    """Hands out `body`, then `body#2`, `body#3` and so on."""

    def __init__(self) -> None:
        self._last_number: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._last_number:
            self._last_number[wanted] += 1
            name = f"{wanted}#{self._last_number[wanted]}"
        self._last_number[name] = 1
        return name
