"""On Keras 3 the step scales the loss, and `apply` unscales the gradients."""

import keras
import torch


def gradients_of(weights):
    return [weight.value.grad for weight in weights]


class Supervised(keras.Model):
    def forward_loss(self, data):
        x, y = data
        self.zero_grad()
        return self.compute_loss(y=y, y_pred=self(x, training=True))


class Scaled(Supervised):
    def train_step(self, data):
        loss = self.forward_loss(data)
        self.optimizer.scale_loss(loss).backward()
        with torch.no_grad():
            self.optimizer.apply(gradients_of(self.trainable_weights), self.trainable_weights)
        return {"error": loss.detach()}


class OnlyUnscaled(Supervised):
    def train_step(self, data):
        loss = self.forward_loss(data)
        loss.backward()
        gradients = gradients_of(self.trainable_weights)
        with torch.no_grad():
            self.optimizer.apply(gradients, self.trainable_weights)  # fault
        return {"error": loss.detach()}


class UnscaledTwice(Supervised):
    def train_step(self, data):
        loss = self.forward_loss(data)
        self.optimizer.scale_loss(loss).backward()
        gradients = gradients_of(self.trainable_weights)
        with torch.no_grad():
            gradients = [g / self.optimizer.scale_loss(1.0) for g in gradients]  # fault
            self.optimizer.apply(gradients, self.trainable_weights)  # fault
        return {"error": loss.detach()}


class ClippedWhileScaled(Supervised):
    def train_step(self, data):
        loss = self.forward_loss(data)
        self.optimizer.scale_loss(loss).backward()
        for weight in self.trainable_weights:
            torch.nn.utils.clip_grad_norm_(weight.value, 1.0)  # fault
        gradients = gradients_of(self.trainable_weights)
        with torch.no_grad():
            self.optimizer.apply(gradients, self.trainable_weights)  # fault
        return {"error": loss.detach()}


class NeverUnscaled(Supervised):
    """Only the wrapper unscales, and this step goes around it."""

    def train_step(self, data):
        inner = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        loss = self.forward_loss(data)
        self.optimizer.scale_loss(loss).backward()
        with torch.no_grad():
            inner.apply(gradients_of(self.trainable_weights), self.trainable_weights)  # fault
        return {"error": loss.detach()}


class OwnLoss(keras.Model):
    def train_step(self, data):
        self.zero_grad()
        loss = self.loss_of(data)
        self.optimizer.scale_loss(loss).backward()
        with torch.no_grad():
            self.optimizer.apply(gradients_of(self.trainable_weights), self.trainable_weights)
        return {"error": loss.detach()}


class Players(keras.Model):
    def compile(self, optimizers):
        super().compile()
        self.optimizers = optimizers

    def play(self, index, data):
        optimizer, net = self.optimizers[index], self.nets[index]
        net.zero_grad()
        loss = self.loss_of(index, data)
        optimizer.scale_loss(loss).backward()
        with torch.no_grad():
            optimizer.apply(gradients_of(net.trainable_weights), net.trainable_weights)
        return loss.detach()

    def train_step(self, data):
        return {f"loss_{index}": self.play(index, data) for index in range(len(self.nets))}


class UnscaledPlayers(Players):
    def train_step(self, data):
        logs = {}
        for index, (net, optimizer) in enumerate(zip(self.nets, self.optimizers)):
            net.zero_grad()
            loss = self.loss_of(index, data)
            loss.backward()
            with torch.no_grad():
                optimizer.apply(gradients_of(net.trainable_weights), net.trainable_weights)  # fault
            logs[f"loss_{index}"] = loss.detach()
        return logs


class HalfScaledPlayers(Players):
    def train_step(self, data):
        loss_0 = self.play(0, data)
        self.nets[1].zero_grad()
        loss_1 = self.loss_of(1, data)
        loss_1.backward()
        weights = self.nets[1].trainable_weights
        with torch.no_grad():
            self.optimizers[1].apply(gradients_of(weights), weights)  # fault
        return {"loss_0": loss_0, "loss_1": loss_1.detach()}
