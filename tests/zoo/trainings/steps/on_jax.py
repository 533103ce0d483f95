"""On JAX a step takes the values of all variables, and returns their new ones."""

import jax
import jax.numpy as jnp
import keras


def loss_scale(optimizer, values):
    with keras.StatelessScope(list(zip(optimizer.variables, values))):
        return optimizer.scale_loss(1.0)


class Supervised(keras.Model):
    def differentiate(self, trainable, fixed, data, scale=1.0):
        """The gradients of the loss times `scale`, the loss, and the non-trainable values."""
        x, y = data

        def forward(trainable):
            predicted, updated = self.stateless_call(trainable, fixed, x, training=True)
            loss = keras.losses.get(self.loss)(y, predicted.astype("float32")).mean()
            return scale * loss, (loss, updated)

        gradients, (loss, fixed) = jax.grad(forward, has_aux=True)(trainable)
        return gradients, loss, fixed


class Scaled(Supervised):
    def train_step(self, state, data):
        trainable, fixed, slots, metrics = state
        scale = loss_scale(self.optimizer, slots)
        gradients, loss, fixed = self.differentiate(trainable, fixed, data, scale)
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        return {"error": loss}, (trainable, fixed, slots, metrics)


class OnlyUnscaled(Supervised):
    def train_step(self, state, data):
        trainable, fixed, slots, metrics = state
        gradients, loss, fixed = self.differentiate(trainable, fixed, data)
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)  # fault
        return {"error": loss}, (trainable, fixed, slots, metrics)


class UnscaledTwice(Supervised):
    def train_step(self, state, data):
        trainable, fixed, slots, metrics = state
        scale = loss_scale(self.optimizer, slots)
        gradients, loss, fixed = self.differentiate(trainable, fixed, data, scale)
        gradients = [g / scale for g in gradients]  # fault
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)  # fault
        return {"error": loss}, (trainable, fixed, slots, metrics)


class ClippedWhileScaled(Supervised):
    def train_step(self, state, data):
        trainable, fixed, slots, metrics = state
        scale = loss_scale(self.optimizer, slots)
        gradients, loss, fixed = self.differentiate(trainable, fixed, data, scale)
        gradients = [g / jnp.maximum(jnp.linalg.norm(g), 1.0) for g in gradients]  # fault
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)  # fault
        return {"error": loss}, (trainable, fixed, slots, metrics)


class NeverUnscaled(Supervised):
    """Only the wrapper unscales, and this step goes around it."""

    def train_step(self, state, data):
        trainable, fixed, slots, metrics = map(list, state)
        inner = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        its = slice(-len(inner.variables), None)
        scale = loss_scale(self.optimizer, slots)
        gradients, loss, fixed = self.differentiate(trainable, fixed, data, scale)
        trainable, slots[its] = inner.stateless_apply(slots[its], gradients, trainable)  # fault
        return {"error": loss}, (trainable, fixed, slots, metrics)


def differentiate(model, loss_of, trainable, fixed, scale=1.0):
    """As `Supervised.differentiate`, for a model without `call`."""

    def forward(trainable):
        variables = model.trainable_variables + model.non_trainable_variables
        with keras.StatelessScope(list(zip(variables, [*trainable, *fixed]))) as scope:
            loss = loss_of()
        updated = [scope.get_current_value(v) for v in model.non_trainable_variables]
        return scale * loss, (loss, updated)

    gradients, (loss, fixed) = jax.grad(forward, has_aux=True)(trainable)
    return gradients, loss, fixed


class OwnLoss(keras.Model):
    def train_step(self, state, data):
        trainable, fixed, slots, metrics = state
        scale = loss_scale(self.optimizer, slots)
        gradients, loss, fixed = differentiate(
            self, lambda: self.loss_of(data), trainable, fixed, scale
        )
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        return {"error": loss}, (trainable, fixed, slots, metrics)


class Together(keras.optimizers.Optimizer):
    """fit() carries only the variables of `model.optimizer`, so this lists those of several."""

    def __init__(self, members):
        super().__init__(learning_rate=0.0)
        self.members = members

    @property
    def variables(self):
        return [variable for member in self.members for variable in member.variables]


def span(groups, index):
    start = sum(map(len, groups[:index]))
    return slice(start, start + len(groups[index]))


class Players(keras.Model):
    def compile(self, optimizers):
        for net, optimizer in zip(self.nets, optimizers):
            optimizer.build(net.trainable_variables)
        super().compile(Together(optimizers), auto_scale_loss=False)
        self.optimizers = optimizers

    def spans(self, index):
        """Where the state holds this player's weights, and its optimizer's variables."""
        weights = span([net.trainable_variables for net in self.nets], index)
        return weights, span([optimizer.variables for optimizer in self.optimizers], index)

    def differentiate(self, index, data, trainable, fixed, scale=1.0):
        return differentiate(self, lambda: self.loss_of(index, data), trainable, fixed, scale)

    def play(self, index, state, data):
        trainable, fixed, slots, metrics = map(list, state)
        optimizer, (own, its) = self.optimizers[index], self.spans(index)
        scale = loss_scale(optimizer, slots[its])
        gradients, loss, fixed = self.differentiate(index, data, trainable, fixed, scale)
        new = optimizer.stateless_apply(slots[its], gradients[own], trainable[own])
        trainable[own], slots[its] = new
        return loss, (trainable, fixed, slots, metrics)

    def train_step(self, state, data):
        logs = {}
        for index in range(len(self.nets)):
            logs[f"loss_{index}"], state = self.play(index, state, data)
        return logs, state


class UnscaledPlayers(Players):
    def train_step(self, state, data):
        trainable, fixed, slots, metrics = map(list, state)
        logs = {}
        for index, optimizer in enumerate(self.optimizers):
            own, its = self.spans(index)
            gradients, loss, fixed = self.differentiate(index, data, trainable, fixed)
            new = optimizer.stateless_apply(slots[its], gradients[own], trainable[own])  # fault
            trainable[own], slots[its] = new
            logs[f"loss_{index}"] = loss
        return logs, (trainable, fixed, slots, metrics)


class HalfScaledPlayers(Players):
    def train_step(self, state, data):
        loss_0, (trainable, fixed, slots, metrics) = self.play(0, state, data)
        optimizer, (own, its) = self.optimizers[1], self.spans(1)
        gradients, loss_1, fixed = self.differentiate(1, data, trainable, fixed)
        new = optimizer.stateless_apply(slots[its], gradients[own], trainable[own])  # fault
        trainable[own], slots[its] = new
        return {"loss_0": loss_0, "loss_1": loss_1}, (trainable, fixed, slots, metrics)
