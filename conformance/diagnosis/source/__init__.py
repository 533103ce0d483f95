"""Write a target's classes, functions and values as source that needs none of its test files."""

from conformance.diagnosis.source.homes import Homes
from conformance.diagnosis.source.writer import SourceWriter

__all__ = ["Homes", "SourceWriter"]
