"""`tenspect record` puts this first on the path. It starts capture when torch is imported."""

from __future__ import annotations

import os
import sys


class _AfterTorch:
    """An import finder that finds nothing itself."""

    def __init__(self, level: str) -> None:
        self._level = level
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "torch" or self._is_searching:
            return None
        import importlib.util

        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        # A class is a loader for many modules, and a frozen torch is not ours to change.
        if spec is None or spec.loader is None or isinstance(spec.loader, type):
            return spec
        execute = spec.loader.exec_module

        def execute_and_attach(module: object) -> None:
            execute(module)  # type: ignore[arg-type]
            if getattr(module, "__name__", None) == "torch":
                self._attach()

        spec.loader.exec_module = execute_and_attach  # type: ignore[method-assign]
        return spec

    def _attach(self) -> None:
        sys.meta_path[:] = [each for each in sys.meta_path if each is not self]  # type: ignore[comparison-overlap]
        try:
            from tenspect.torch import _attach_for_good

            _attach_for_good(self._level)
        except Exception as error:
            print(f"tenspect: warning: PyTorch is not captured: {error!r}", file=sys.stderr)


def _run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [each for each in sys.path if os.path.abspath(each) != here]
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)


_level = os.environ.get("TENSPECT_TORCH") or "ops"
if _level != "off" and os.environ.get("TENSPECT_RUN", "") not in ("", "0"):
    sys.meta_path.insert(0, _AfterTorch(_level))  # type: ignore[arg-type]
_run_the_hidden_one()
