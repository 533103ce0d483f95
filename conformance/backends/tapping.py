"""Stand between `fit()` and its train function, and keep the batches that go by."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, ContextManager, Sequence

TrainFunction = Any  # a function, or a `tf.function`


class Tap:
    """Each framework's `live` module has a subclass. An execution is one call of the function.

    A tap never reads ahead, since a data loader may share a random stream with the model.
    """

    lag = 0  # how many executions may be under way before their logs are read

    def __init__(self, model: Any) -> None:
        self.model = model
        self.steps = 0  # taken so far
        self.keeps_batches = True
        self._kept: list[Any] = []

    def begin(self, native: TrainFunction, arguments: tuple[Any, ...]) -> None:
        """Get ready for an execution, and take no batch yet."""
        self._native, self._arguments = native, arguments

    def execute(self) -> Any:
        """Returns the logs. Any error is that of the model or of its data."""
        raise NotImplementedError

    def end(self, logs: Any) -> Any:
        """What the train function would have returned."""
        self._arguments = ()
        return logs

    @property
    def was_interrupted(self) -> bool:
        """False if no callback can have changed a variable since the last execution."""
        return True

    def variables_in_place(self) -> ContextManager[None]:
        """In here the model's variables hold its state, and can be assigned."""
        return nullcontext()

    def readable(self, variables: Sequence[Any]) -> ContextManager[None]:
        """In here these variables can be read. It costs less than to put all in place."""
        return nullcontext()

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int) -> Any:
        return self._kept[index]

    def forget(self) -> None:
        self._kept.clear()

    def repeating(self) -> ContextManager[None]:
        """Afterwards, the framework's global random streams are as they were."""
        return nullcontext()

    def rewind_draws(self, index: int) -> None:
        """Set those streams as they were before that batch's step, where that can be done."""

    def repeat(self, batch: Any) -> Any:
        """Take one real step, with the variables in place, and return its logs."""
        raise NotImplementedError
