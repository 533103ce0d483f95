"""On Keras 2 the step scales the loss and unscales the gradients."""

import tensorflow as tf

keras = tf.keras


def scales(optimizer):
    return isinstance(optimizer, keras.mixed_precision.LossScaleOptimizer)


class Supervised(keras.Model):
    def forward(self, data):
        x, y = data
        return self.compute_loss(x, y, self(x, training=True))


class Scaled(Supervised):
    def train_step(self, data):
        optimizer, weights = self.optimizer, self.trainable_weights
        with tf.GradientTape() as tape:
            loss = self.forward(data)
            scaled = optimizer.get_scaled_loss(loss) if scales(optimizer) else loss
        gradients = tape.gradient(scaled, weights)
        if scales(optimizer):
            gradients = optimizer.get_unscaled_gradients(gradients)
        optimizer.apply_gradients(zip(gradients, weights))
        return {"loss": loss}


class OnlyUnscaled(Supervised):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.forward(data)
        gradients = tape.gradient(loss, self.trainable_weights)
        if scales(self.optimizer):
            gradients = self.optimizer.get_unscaled_gradients(gradients)  # fault
        self.optimizer.apply_gradients(zip(gradients, self.trainable_weights))  # fault
        return {"loss": loss}


class UnscaledTwice(Supervised):
    """`compute_gradients` has both scaled and unscaled already."""

    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.forward(data)
        pairs = self.optimizer.compute_gradients(loss, self.trainable_weights, tape=tape)
        gradients = [gradient for gradient, _ in pairs]
        if scales(self.optimizer):
            gradients = self.optimizer.get_unscaled_gradients(gradients)  # fault
        self.optimizer.apply_gradients(zip(gradients, self.trainable_weights))  # fault
        return {"loss": loss}


class ClippedWhileScaled(Supervised):
    def train_step(self, data):
        optimizer, weights = self.optimizer, self.trainable_weights
        with tf.GradientTape() as tape:
            loss = self.forward(data)
            scaled = optimizer.get_scaled_loss(loss) if scales(optimizer) else loss
        gradients = [tf.clip_by_norm(g, 1.0) for g in tape.gradient(scaled, weights)]  # fault
        if scales(optimizer):
            gradients = optimizer.get_unscaled_gradients(gradients)
        optimizer.apply_gradients(zip(gradients, weights))  # fault
        return {"loss": loss}


class NeverUnscaled(Supervised):
    def train_step(self, data):
        optimizer, weights = self.optimizer, self.trainable_weights
        with tf.GradientTape() as tape:
            loss = self.forward(data)
            scaled = optimizer.get_scaled_loss(loss) if scales(optimizer) else loss
        optimizer.apply_gradients(zip(tape.gradient(scaled, weights), weights))  # fault
        return {"loss": loss}


class OwnLoss(keras.Model):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.loss_of(data)
        self.optimizer.minimize(loss, self.trainable_weights, tape=tape)
        return {"loss": loss}


class Players(keras.Model):
    def compile(self, optimizers):
        super().compile()
        self.optimizers = optimizers

    def train_step(self, data):
        logs = {}
        for index, (net, optimizer) in enumerate(zip(self.nets, self.optimizers)):
            with tf.GradientTape() as tape:
                logs[f"loss_{index}"] = loss = self.loss_of(index, data)
            optimizer.minimize(loss, net.trainable_weights, tape=tape)
        return logs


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
        first, second = self.optimizers
        with tf.GradientTape() as tape:
            loss_0 = self.loss_of(0, data)
        first.minimize(loss_0, self.nets[0].trainable_weights, tape=tape)

        with tf.GradientTape() as tape:
            loss_1 = self.loss_of(1, data)
        gradients = tape.gradient(loss_1, self.nets[1].trainable_weights)
        if scales(second):
            gradients = second.get_unscaled_gradients(gradients)  # fault
        second.apply_gradients(zip(gradients, self.nets[1].trainable_weights))  # fault
        return {"loss_0": loss_0, "loss_1": loss_1}
