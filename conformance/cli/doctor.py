"""Show which Keras, backend, devices and libraries are here, and what is wrong with them."""

from __future__ import annotations

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    """The command has no options."""


def execute(options: argparse.Namespace) -> int:
    from conformance.doctor import examine

    facts, problems = examine()
    width = max(len(name) for name in facts)
    for name, value in facts.items():
        print(f"{name:<{width}}  {value}")
    print()
    for problem in problems:
        print(f"Problem: {problem.message}\n    Fix: {problem.hint}")
    if not problems:
        print("No problems found.")
    return 2 if problems else 0
