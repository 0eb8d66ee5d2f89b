"""Paddle's pass builder, over Sampan's rules."""

from collections.abc import Iterable

from sampan import _core


class PassBuilder:
    """A rule applies while its name is on this list. The order means nothing, and neither does any other name."""

    def __init__(self) -> None:
        self._passes = _core.pass_names()
        self._ever_deleted: list[str] = []
        self._analysis_passes: list[str] = []

    def all_passes(self) -> list[str]:
        return list(self._passes)

    def set_passes(self, passes: Iterable[str]) -> None:
        self._passes = list(passes)

    def append_pass(self, name: str) -> None:
        self._passes.append(name)

    def insert_pass(self, index: int, name: str) -> None:
        self._passes.insert(index, name)

    def delete_pass(self, name: str) -> None:
        self._ever_deleted.append(name)
        self._passes = [kept for kept in self._passes if kept != name]

    def analysis_passes(self) -> list[str]:
        return list(self._analysis_passes)

    def append_analysis_pass(self, name: str) -> None:
        self._analysis_passes.append(name)

    def debug_string(self) -> str:
        return "Passes to apply:\n" + "".join(f"  - {name}\n" for name in self._passes)

    def turn_on_debug(self) -> None:
        """`Predictor.model.text()` shows the graph."""

    def _deleted(self) -> list[str]:
        """Sampan's own that are off the list, and Paddle's that were deleted by name."""
        return [name for name in dict.fromkeys(_core.pass_names() + self._ever_deleted) if name not in self._passes]
