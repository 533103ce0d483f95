"""A proxy whose variables TensorFlow finds."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from conformance.backends.interception import Around, Proxy


class ModuleProxy(Proxy, tf.Module):  # type: ignore[misc]
    def __init__(self, inner: Any, around: Around) -> None:
        super().__init__(inner, around, name=inner.name if isinstance(inner, tf.Module) else None)
