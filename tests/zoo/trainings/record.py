"""A whole training, and the right answers about it on the Keras that is installed."""

import inspect
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, Optional

from tests.support.pairs import FLOAT16, ROOT
from tests.zoo.trainings.parts import PLATFORM

# How a fault shows: the trained model is worse, something raises, or fit() logs a wrong figure.
LOW_SCORE, RAISES, WRONG_LOG = "low score", "raises", "wrong log"
# The way out: dtype="float32" on layers, a cast in the marked line, or other loss scaling, either
# in the step or in the optimizer that compile() is given.
FLOAT32_LAYERS, CAST, TRAIN_STEP, OPTIMIZER = "float32 layers", "cast", "train_step", "optimizer"

LOSSES_ARE_FLOAT32 = "Keras 3 converts the labels and predictions of a loss to float32."
# On torch, binary cross-entropy raises for a NaN probability.
NAN_REFUSED = FLOAT16 if PLATFORM == "torch" else ()


@dataclass(frozen=True)
class Fault:
    """`layers` and `features` map each policy to what an answer must name. It may name more."""

    policies: tuple  # empty where the fault cannot exist, and `absent` then says why
    remedy: str
    marked: tuple  # the classes or functions that hold a `# fault` comment, the best one first
    mended: Callable  # makes the model of the sound twin
    symptom: str = LOW_SCORE
    layers: dict = field(default_factory=dict)  # names, or indexes into `model.layers`
    features: dict = field(default_factory=dict)  # keys of a dict of inputs, or column numbers
    log: Optional[str] = None  # the key in fit()'s history that is wrong
    absent: str = ""
    raises_under: tuple = ()  # policies under which a low score is an exception on this backend

    def layer_names(self, model, policy):
        """Keras numbers unnamed layers anew for each model, so this takes the one in question."""
        wanted = self.layers.get(policy, ())
        return [model.layers[key].name if isinstance(key, int) else key for key in wanted]

    def locations(self):
        """Each file, relative to the repository, and line that a diagnosis may name."""
        found = []
        for source in self.marked:
            lines, first = inspect.getsourcelines(source)
            file = Path(inspect.getsourcefile(source)).resolve().relative_to(ROOT).as_posix()
            numbered = enumerate(lines, first)
            found += [(file, n) for n, line in numbered if line.rstrip().endswith("# fault")]
        return found


@dataclass(frozen=True)
class Training:
    name: str
    model: Callable  # makes the compiled model, under the global policy
    data: Callable  # makes a tuple of fit()'s x, y and sample_weight, or else its x
    score: Callable  # of a trained model; higher is better
    epochs: int
    batch_size: Optional[int] = 32  # None if the data comes in batches
    steps_per_epoch: Optional[int] = None  # only for endless data
    tolerance: float = 0.05
    fault: Optional[Fault] = None
    downloads: bool = False

    @property
    def broken_under(self):
        return self.fault.policies if self.fault else ()

    @property
    def twin(self):
        return replace(self, name=f"{self.name}(twin)", model=self.fault.mended, fault=None)

    def fit(self, model, **options):
        """Run the real training, and return the logs of its last epoch."""
        data = self.data()
        named = zip(("x", "y", "sample_weight"), data if isinstance(data, tuple) else (data,))
        history = model.fit(
            **dict(named),
            batch_size=self.batch_size,
            epochs=self.epochs,
            steps_per_epoch=self.steps_per_epoch,
            verbose=0,
            **options,
        )
        return {name: float(values[-1]) for name, values in history.history.items()}

    def reaches(self, score, float32_score):
        return score >= float32_score - self.tolerance


def under(policies, *names):
    return dict.fromkeys(policies, names)
