"""On Keras 3 the step scales the loss, and `apply` unscales the gradients."""

import keras
import tensorflow as tf


class Supervised(keras.Model):
    def forward(self, data):
        x, y = data
        return self.compute_loss(y=y, y_pred=self(x, training=True))


class Scaled(Supervised):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.forward(data)
            scaled = self.optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled, self.trainable_weights)
        self.optimizer.apply(gradients, self.trainable_weights)
        return {"error": loss}


class OnlyUnscaled(Supervised):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.forward(data)
        gradients = tape.gradient(loss, self.trainable_weights)
        self.optimizer.apply(gradients, self.trainable_weights)  # fault
        return {"error": loss}


class UnscaledTwice(Supervised):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.forward(data)
            scaled = self.optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled, self.trainable_weights)
        gradients = [g / self.optimizer.scale_loss(1.0) for g in gradients]  # fault
        self.optimizer.apply(gradients, self.trainable_weights)  # fault
        return {"error": loss}


class ClippedWhileScaled(Supervised):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.forward(data)
            scaled = self.optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled, self.trainable_weights)
        gradients = [tf.clip_by_norm(g, 1.0) for g in gradients]  # fault
        self.optimizer.apply(gradients, self.trainable_weights)  # fault
        return {"error": loss}


class NeverUnscaled(Supervised):
    """Only the wrapper unscales, and this step goes around it."""

    def train_step(self, data):
        inner = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        with tf.GradientTape() as tape:
            loss = self.forward(data)
            scaled = self.optimizer.scale_loss(loss)
        inner.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)  # fault
        return {"error": loss}


class OwnLoss(keras.Model):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.loss_of(data)
            scaled = self.optimizer.scale_loss(loss)
        self.optimizer.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)
        return {"error": loss}


class Players(keras.Model):
    def compile(self, optimizers):
        super().compile()
        self.optimizers = optimizers

    def play(self, index, data):
        optimizer, weights = self.optimizers[index], self.nets[index].trainable_weights
        with tf.GradientTape() as tape:
            loss = self.loss_of(index, data)
            scaled = optimizer.scale_loss(loss)
        optimizer.apply(tape.gradient(scaled, weights), weights)
        return loss

    def train_step(self, data):
        return {f"loss_{index}": self.play(index, data) for index in range(len(self.nets))}


class UnscaledPlayers(Players):
    def train_step(self, data):
        logs = {}
        for index, (net, optimizer) in enumerate(zip(self.nets, self.optimizers)):
            with tf.GradientTape() as tape:
                logs[f"loss_{index}"] = loss = self.loss_of(index, data)
            gradients = tape.gradient(loss, net.trainable_weights)
            optimizer.apply_gradients(zip(gradients, net.trainable_weights))  # fault
        return logs


class HalfScaledPlayers(Players):
    def train_step(self, data):
        loss_0 = self.play(0, data)
        weights = self.nets[1].trainable_weights
        with tf.GradientTape() as tape:
            loss_1 = self.loss_of(1, data)
        self.optimizers[1].apply(tape.gradient(loss_1, weights), weights)  # fault
        return {"loss_0": loss_0, "loss_1": loss_1}
