"""Run an optimizer as `compile()` does, which under float16 wraps it in a `LossScaleOptimizer`."""

from __future__ import annotations

import inspect
from functools import cached_property
from typing import Any, Callable

import numpy as np

from conformance.backends import stepping
from conformance.backends.faults import for_target
from conformance.backends.instance import Instance, definition_of
from conformance.backends.protocol import Call, Run, Stage, State
from conformance.backends.trace import Frame, Trace
from conformance.core.kinds import OPTIMIZER, accepts
from conformance.core.settings import EAGER
from conformance.numerics.batches import Batch
from conformance.numerics.noise import Noise

PATH = "output[0]"  # how far each weight has moved, after each step that was applied
CHANGED = "output[1]"  # the names of the variables that skipped steps changed
HIDDEN = "hidden"  # the optimizer's own methods that `model.optimizer` no longer has


def steps_of(sparse: bool, overflows: tuple[int, ...] = ()) -> Batch:
    """An optimizer's inputs: the arguments of `stepping.exact_batches`."""
    return Batch([], {"sparse": sparse, "overflows": overflows})


def model_and_optimizer(keras: Any, build: Callable[..., Any], sparse: bool) -> tuple[Any, Any]:
    """An optimizer that treats some layers apart from others is built from the model."""
    model = stepping.exact_model(keras, sparse)
    return model, for_target(build, *([] if accepts(build, 0) else [model]))


class OptimizerInstance(Instance):
    """An optimizer belongs to one model, so each run builds both anew."""

    kind = OPTIMIZER

    def create_variables(self, batch: Batch, noise: Noise, expected: int | None = None) -> None:
        self.settle([])

    def state(self) -> State:
        return State()

    def run(self, call: Call, trace: Trace | None = None) -> Run:
        mode = call.mode if trace is None else EAGER
        with self.guarded(call.noise, Stage.BUILD, mode, trace) as observer:
            sparse = call.batch.kwargs.get("sparse", False)
            model, optimizer = model_and_optimizer(self.adapter.keras, self.target.build, sparse)
            observer.stage = Stage.OPTIMIZER
            batches = stepping.exact_batches(sparse, call.batch.kwargs.get("overflows", ()))
            options = self.adapter.compile_options(mode)
            path, changed = for_target(
                stepping.optimizer_steps, model, optimizer, batches, **options
            )
            hidden = self._hidden_methods(model.optimizer)
        outputs = {PATH: path, CHANGED: changed, HIDDEN: np.array(hidden)}
        return Run(outputs, {}, {}, (), frozenset(), (), {}, ())

    @cached_property
    def own_methods(self) -> dict[str, Frame]:
        """Where each method starts that Keras did not write."""
        return {
            name: frame
            for cls in reversed(type(self.obj).__mro__)
            if not self._is_stock(cls)
            for name, value in vars(cls).items()
            if inspect.isfunction(value)
            for frame in definition_of(value)
        }

    def _hidden_methods(self, wrapper: Any) -> list[str]:
        others = (wrapper, *filter(self._is_stock, type(self.obj).__mro__))
        public = sorted(name for name in self.own_methods if not name.startswith("_"))
        return [name for name in public if not any(hasattr(other, name) for other in others)]

    def _is_stock(self, cls: type) -> bool:
        return cls.__module__.partition(".")[0] in self.backend.framework_modules
