"""Run an optimizer as `compile()` does, which under float16 wraps it in a `LossScaleOptimizer`."""

from __future__ import annotations

import inspect
from typing import Any, Callable, Iterator

import numpy as np

from conformance.backends import stepping
from conformance.backends.faults import for_target
from conformance.backends.instance import Instance
from conformance.backends.protocol import Call, Run, Stage, State
from conformance.backends.trace import Trace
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
            hidden = list(self._hidden_methods(model.optimizer, optimizer))
        outputs = {PATH: path, CHANGED: changed, HIDDEN: np.array(hidden)}
        return Run(outputs, {}, {}, (), frozenset(), (), {}, ())

    def _hidden_methods(self, wrapper: Any, optimizer: Any) -> Iterator[str]:
        frameworks = self.backend.framework_modules
        bases = type(optimizer).__mro__
        stock = [c for c in bases if c.__module__.partition(".")[0] in frameworks]
        for name in dir(type(optimizer)):
            is_own = not name.startswith("_") and not any(hasattr(c, name) for c in stock)
            is_method = inspect.isfunction(inspect.getattr_static(type(optimizer), name))
            if is_own and is_method and not hasattr(wrapper, name):
                yield name
