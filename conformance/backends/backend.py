"""A generation of Keras on a framework: the environment, global state, and building targets."""

from __future__ import annotations

import platform
import random
import sys
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from conformance.backends.adapter import KerasAdapter
from conformance.backends.faults import (
    HarnessFault,
    behind_loading,
    chain_of,
    for_target,
    is_harness_fault,
)
from conformance.backends.instance import Instance
from conformance.backends.interfaces import Framework
from conformance.backends.observer import Observer, Recorder
from conformance.backends.optimizer_instance import OptimizerInstance, model_and_optimizer
from conformance.backends.patching import noting_foreign_calls, watching_layers
from conformance.backends.protocol import Stage, TargetRaised, Unavailable
from conformance.backends.scorers import AfterFloat32Layer, LossInstance, MetricInstance
from conformance.backends.trace import error_frames, stacks_starting_here
from conformance.core.errors import ConformanceError, declaration_error, ignoring_warnings
from conformance.core.kinds import OPTIMIZER
from conformance.core.packages import distribution_of, version_of, versions_of
from conformance.core.policies import FLOAT32, compute_dtype
from conformance.core.targets import Target
from conformance.numerics.noise import Noise
from conformance.results.run import Environment

_INSTANCES = {c.kind: c for c in (Instance, LossInstance, MetricInstance, OptimizerInstance)}


class Backend:
    """Builds targets. Everything that touches one must run inside `isolated()`."""

    def __init__(self, adapter: KerasAdapter, framework: Framework) -> None:
        self.adapter, self.framework = adapter, framework
        self.observes_ops = framework.observes_ops
        self.casts_every_argument = adapter.casts_every_argument
        self.builds_functional = adapter.builds_functional
        self.framework_modules: Sequence[str] = (*adapter.modules, *framework.modules)
        self.device = framework.device
        self.replicas = framework.replicas.count if framework.replicas else 1
        self._observer: Observer | None = None
        self._is_isolated = False
        self._exact = ExitStack()  # holds `exact_products()` in isolation, but for the mixed runs

    def environment(self) -> Environment:
        framework = self.framework
        keras = distribution_of(self.adapter.keras.layers.Layer.__module__)
        others = (distribution_of(framework.name), "numpy", "keras-conformance")
        return Environment(
            python=platform.python_version(),
            keras=version_of(keras) or str(self.adapter.keras.__version__),
            backend=framework.name,
            device=framework.device,
            packages=versions_of([keras, *others]),
            kernels="accelerator" if framework.widens else "native",
            notes=tuple(framework.notes),
            device_model="" if framework.device == "cpu" else framework.device_model(),
        )

    def lacks(self, policy: str, mode: str) -> str | None:
        """Why the framework or the device cannot run this policy in this mode."""
        return self.framework.modes[mode] or self.framework.lacks(compute_dtype(policy))

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """Set the process up for checking, and afterwards leave it as it was found."""
        policies = self.adapter.keras.mixed_precision
        with ExitStack() as stack:
            stack.enter_context(ignoring_warnings())
            stack.enter_context(np.errstate(all="ignore"))
            stack.callback(policies.set_global_policy, policies.global_policy())
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())
            if not self._is_isolated:
                stack.callback(setattr, self, "_is_isolated", False)
                self._is_isolated = True
                stack.enter_context(self.framework.isolated())
                stack.enter_context(self._exact).enter_context(self.framework.exact_products())
                stack.enter_context(self.adapter.isolated())
                layer = self.adapter.keras.layers.Layer
                stack.enter_context(watching_layers(layer, lambda: self._observer))
            yield

    def build(self, target: Target, policy: str, seed: int, dtype: str | None = None) -> Instance:
        """Build under the global `policy`, passing `dtype=` if one is given."""
        keywords = {} if dtype is None else {"dtype": self.adapter.dtype_argument(dtype)}

        def make() -> Any:
            if target.kind == OPTIMIZER:
                return model_and_optimizer(self.adapter.keras, target.build, sparse=False)[1]
            return for_target(target.build, **keywords)

        return self.make(target, make, policy, seed, Stage.BUILD)

    def make(
        self, target: Target, make: Callable[[], Any], policy: str, seed: int, stage: Stage
    ) -> Instance:
        observer = Observer(Noise(seed))
        with self.guarded(observer, policy, stage):
            made = for_target(make)
            obj = made.scorer if isinstance(made, AfterFloat32Layer) else made
            others = tuple(self.adapter.other_layer_classes())
            parts = (obj, *(part for _, part in self.adapter.walk(obj)))
            observer.foreign += [part for part in parts if isinstance(part, others)]
        kind = target.kind_of(obj)
        if isinstance(obj, type) or not (callable(obj) or target.call or kind == OPTIMIZER):
            what = f"the class {obj.__name__}" if isinstance(obj, type) else type(obj).__name__
            raise declaration_error(
                f"The build of {target.name!r} returned {what}, not something to call.",
                "Return a layer, a model or a function, or say how to call it with `call=`.",
            )
        if self.adapter.is_layer(obj) and id(obj) not in observer.made:
            raise declaration_error(
                f"The build of {target.name!r} returned a layer that existed already.",
                "A layer keeps the policy that it was made under: make a new one in `build`.",
            )
        instance = _INSTANCES[kind](self, target, obj, policy, observer)
        if isinstance(instance, (LossInstance, MetricInstance)):
            instance.widens = made is not obj
        return instance

    @contextmanager
    def watching(self, observer: Observer, recorder: Recorder | None = None) -> Iterator[None]:
        """Seed every generator, and put the hooks in place for this observer."""
        random.seed(observer.noise.seed)
        np.random.seed(observer.noise.seed)
        with ExitStack() as stack:
            stack.enter_context(self.adapter.watching(observer))
            stack.enter_context(self.framework.watching(observer, recorder))
            for other in self.adapter.other_layer_classes():
                stack.enter_context(noting_foreign_calls(other, observer))
            stack.callback(setattr, self, "_observer", self._observer)
            self._observer = observer
            yield

    @contextmanager
    def guarded(
        self,
        observer: Observer,
        policy: str,
        stage: Stage,
        path_of: Callable[[Sequence[Any]], str] = lambda layers: "",
        recorder: Recorder | None = None,
    ) -> Iterator[None]:
        """Run the target's code under a global policy, and say whose fault any error is."""
        self.adapter.keras.mixed_precision.set_global_policy(policy)
        observer.stage = stage
        earlier = sys.exc_info()[1]
        try:
            with stacks_starting_here(), self._products(policy), self.watching(observer, recorder):
                yield
        except (ConformanceError, TargetRaised, HarnessFault):
            raise
        except (Exception, SystemExit) as error:
            chain = list(chain_of(error, earlier))[::-1]  # the original first
            for link in chain:
                if isinstance(link, Unavailable):
                    raise Unavailable(*link.args) from error
            self._refuse_foreign_layers(observer)
            original = behind_loading(error)
            raised = TargetRaised(original, observer.stage, error_frames(original))
            raised.out_of_memory = any(isinstance(link, MemoryError) for link in chain)
            self.framework.interpret(raised, observer)
            fault = next(filter(is_harness_fault, chain), None)
            if fault is not None and not raised.out_of_memory:
                raise HarnessFault(f"{fault!r} {observer.stage.value}") from fault
            raised.sublayer = path_of(observer.raised_in)
            raise raised from error
        self._refuse_foreign_layers(observer)

    @contextmanager
    def _products(self, policy: str) -> Iterator[None]:
        """The reference is exact. A mixed run gets the process's own settings, as a user's does."""
        with ExitStack() as stack:
            if policy == FLOAT32:
                stack.enter_context(self.framework.exact_products())
            elif self._is_isolated and self._observer is None:
                self._exact.close()
                stack.callback(lambda: self._exact.enter_context(self.framework.exact_products()))
            yield

    def _refuse_foreign_layers(self, observer: Observer) -> None:
        if observer.foreign:
            raise self.adapter.split_policy(observer.foreign[0])

    def tensors_in(self, values: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
        """The trace id and dtype of the tensors among a frame's local variables."""
        for value in values.values():
            for item in value if isinstance(value, (list, tuple)) else [value]:
                tensor, dtype = self.framework.trace_id(item), self.framework.dtype_of(item)
                if tensor is not None and dtype is not None:
                    yield tensor, dtype
