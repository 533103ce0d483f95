"""`conformance.Watch`, the Keras callback."""

from __future__ import annotations

import functools
import html
import os
from pathlib import Path
from typing import Any

from conformance.backends import hooks, keras_adapter
from conformance.core.errors import ConformanceError
from conformance.core.files import write_atomically
from conformance.core.wording import describe_error
from conformance.reporting import notebook, ownership
from conformance.reporting.directory import write_report
from conformance.reporting.escaping import printable, wrap
from conformance.reporting.explanation import explain_cell
from conformance.reporting.site.page import PAGE, render_single_page
from conformance.results.cells import BROKEN, Cell
from conformance.results.run import Results
from conformance.watching import saving
from conformance.watching.findings import FINITE, Findings
from conformance.watching.following import Follower, Options, warn
from conformance.watching.snapshots import WEIGHT, LiveState


class Watch:
    """A callback that warns before an overflow, and explains a training's first NaN.

    Args:
        stop: Whether to end the training at its first non-finite loss or weight.
        restore: Whether to put the last good weights back then. By default, if it stops.
        every: The steps between measurements of headroom. By default it adapts to their cost.
    """

    model: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(_as_callback(cls))  # type: ignore[arg-type]

    def __init__(
        self, *, stop: bool = True, restore: bool | None = None, every: int | None = None
    ) -> None:
        super().__init__()
        if every is not None and (type(every) is not int or every < 1):
            hint = "Give a whole number of steps, from 1 on."
            raise ConformanceError("bad-argument", f"`every` cannot be {every!r}.", hint)
        hooks.accept_tensors_in_logs(self)
        self._options = Options(stop, stop if restore is None else restore, every)
        self._findings: Findings | None = None
        self._follower: Follower | None = None

    def on_train_begin(self, logs: Any = None) -> None:
        self._findings = self._follower = None
        try:
            self._findings = Findings(self.model)
            self._follower = Follower(self._findings, self._options)
            hooks.go_first(self)  # so that every logger gets the scalars
        except Exception as error:
            warn(f"Watch has a fault of its own, and watches nothing: {describe_error(error)}")

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        """The model keeps nothing of ours from one step to the next, however the `fit()` ends."""
        if self._follower is not None and self._findings is not None:
            attributes, follower = vars(self._findings.model), self._follower
            native = attributes["train_function"]

            def once(*arguments: Any) -> Any:
                attributes["train_function"] = native
                return follower.execute(native, *arguments)

            attributes["train_function"] = once

    def on_test_begin(self, logs: Any = None) -> None:
        """Validation should see the restored weights."""
        if self._follower is not None:
            self._follower.catch_up()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._follower is not None and logs is not None:
            self._follower.catch_up()
            self._follower.read_validation(logs)
            logs.update(self._follower.scalars())

    def on_train_end(self, logs: Any = None) -> None:
        if self._follower is not None:
            self._follower.catch_up(is_last=True)
            self._follower.update_findings()
            self._follower = None  # with its copy of the weights, and its batches

    @classmethod
    def replay(cls, model: Any, directory: str | os.PathLike[str]) -> Watch:
        """Try the step that `write` saved on a compiled model, which is not changed."""
        incident = saving.read_incident(Path(directory) / saving.FILE_NAME)
        if hooks.compile_arguments(model) is None:
            hint = "Pass the compiled model, made under the policy that it was trained with."
            raise ConformanceError("not-a-model", "replay() got no compiled model.", hint)
        own = LiveState(model).read()
        shapes = [
            {name: values.shape for name, values in state.items() if name.startswith(WEIGHT)}
            for state in (own, incident.state)
        ]
        if shapes[0] != shapes[1]:
            hint = "Make it as for the training, and call it once if that makes its weights."
            raise ConformanceError(
                "other-model", "The model has other weights than were saved.", hint
            )
        watch = cls()
        watch._findings = Findings(model)
        watch._findings.explain(FINITE, incident)
        return watch

    @property
    def cells(self) -> tuple[Cell, ...]:
        """One for each of the checks `finite`, `scale` and `headroom`, about the latest `fit()`."""
        return self._results().cells if self._findings else ()

    def _results(self) -> Results:
        if self._findings is None:
            hint = "Pass it to `model.fit` in `callbacks=` first."
            raise ConformanceError("no-results", "This Watch has seen no training.", hint)
        if self._follower is not None:
            self._follower.update_findings()
        return self._findings.results()

    def write(self, directory: str | os.PathLike[str]) -> None:
        """Write `results.json`, the report, and the state and batch of a step that broke."""
        results, path = self._results(), Path(directory)
        incident = self._findings.incident if self._findings else None
        ownership.require_replaceable([path / saving.FILE_NAME])
        write_report(results, path, also={PAGE: render_single_page(results)})
        if incident is None:
            ownership.remove_if_ours(path / saving.FILE_NAME)
        else:
            write_atomically(path / saving.FILE_NAME, saving.to_bytes(incident))

    def __repr__(self) -> str:
        if self._findings is None:
            return "This Watch has seen no training."
        cells = self.cells
        blocks = [explain_cell(cell) for cell in cells if cell.status in BROKEN]
        lines = [printable(f"{cells[0].target} under {cells[0].policy}")]
        for cell in cells:
            label = f"  {cell.check:10}{cell.status:7}"
            text = "See below." if cell.status in BROKEN else cell.message
            lines += wrap(text, 100, label, " " * len(label))
        parts = ["\n".join(lines), *dict.fromkeys(blocks), self._findings.actions]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>{notebook.plots(self.cells)}"


@functools.lru_cache(maxsize=None)
def _as_callback(kind: type) -> type:
    """Keras is imported only now, so that the name can be imported where there is none."""
    base = keras_adapter().keras.callbacks.Callback
    return kind if issubclass(kind, base) else type(kind.__name__, (kind, base), {})
