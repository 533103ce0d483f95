"""Write a target's classes, functions and values as source that needs none of its test files."""

from conformance.reproducers.source.origins import CodeOrigins
from conformance.reproducers.source.syntax import Unwritable
from conformance.reproducers.source.writer import SourceWriter

__all__ = ["CodeOrigins", "SourceWriter", "Unwritable"]
