"""A policy that does not reach a sublayer, a base class or a saved config: pass it on."""

from __future__ import annotations

from typing import Iterator, Sequence

import libcst as cst

from conformance.backends import keras_adapter
from conformance.core.policies import FLOAT32
from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.site import LAST_RESORT, Candidate, Site
from conformance.fixing.probe import LAYER
from conformance.fixing.syntax import Node, Rewrite, argument, callee, parameters

_POLICY = "self.dtype_policy"
# What is often written for the policy. Any other dtype is somebody's choice.
_MISTAKEN = ("self.dtype", "self._dtype", "self.variable_dtype")


def to_sublayers(site: Site) -> Iterator[Candidate]:
    """To the sublayers of the class, and failing that to all those of the file."""
    code = site.code
    owner = code.around(cst.ClassDef, site.statement)
    for scope in (owner, code.module) if owner else ():
        yield from _passed_to(site, code.all(cst.Call, scope))


def to_float32_sublayers(site: Site) -> Iterator[Candidate]:
    """For a crash on the float32 result of a sublayer, which a cast would only hide."""
    code, owner = site.code, site.code.around(cst.ClassDef, site.statement)
    lines = (site.statement, *site.upstream(site.statement))
    results = [call for line in lines for call in code.all(cst.Call, line)]
    if owner and any(site.calls_a_layer(call) and site.probe.is_wide(call) for call in results):
        calls = code.all(cst.Call, owner)
        yield from _passed_to(site, [c for c in calls if site.probe.latest(c).dtype == FLOAT32])


def _passed_to(site: Site, calls: Sequence[cst.Call]) -> Iterator[Candidate]:
    calls = [call for call in calls if _lacks_the_policy(site, call)]
    rewrite = Rewrite(site.code)
    for call in calls:
        statement = site.code.statement_of(call)
        target = target_of(statement) if value_of(statement) is call else None
        if callee(call) != "Sequential":  # Keras's one class of layers that takes no `dtype=`
            rewrite.set_argument(call, "dtype", _POLICY)
        elif target is not None and keras_adapter().generation == 3:
            rewrite.line_after(statement, f"{site.code.text_of(target)}.dtype_policy = {_POLICY}")
    if calls:
        summary = f"Pass the layer's policy on to {_names(site, calls)}."
        yield Candidate(site, rewrite, summary, may_raise=True, casts=False)


def _makes_a_layer(site: Site, call: cst.Call) -> bool:
    return callee(call)[:1].isupper() and site.probe.value(call).kind == LAYER


def _lacks_the_policy(site: Site, call: cst.Call) -> bool:
    method, given = site.code.around(cst.FunctionDef, call), argument(call, "dtype")
    first = parameters(method)[:1] if method else ()
    if not first or first[0].name.value != "self" or site.probe.value(first[0]).kind != LAYER:
        return False
    if given is not None and site.code.text_of(given.value) not in _MISTAKEN:
        return False
    return _makes_a_layer(site, call)


def _names(site: Site, calls: Sequence[cst.Call]) -> str:
    names = list(dict.fromkeys(f"`{callee(call)}`" for call in calls))
    return " and ".join(names) if len(names) <= 2 else f"{len(calls)} sublayers"


def from_a_function(site: Site) -> Iterator[Candidate]:
    """A function has no policy, so the layers that it makes follow its tensors."""
    calls = [call for call in site.code.all(cst.Call, site.function) if _makes_a_layer(site, call)]
    calls = [call for call in calls if argument(call, "dtype") is None]
    main = site.dtype_sources.main_input
    if calls and main and site.probe.is_float(main) and site.layer is None:
        rewrite, dtype = Rewrite(site.code), f"{main.name.value}.dtype"
        for call in calls:
            rewrite.set_argument(call, "dtype", dtype)
        summary = f"Make {_names(site, calls)} compute in `{dtype}`, whatever the global policy."
        yield Candidate(site, rewrite, summary, may_raise=True, casts=False)


def float32_sublayer(site: Site) -> Iterator[Candidate]:
    """For a fault inside a layer of another library, which this one can only configure."""
    code, owner = site.code, site.code.around(cst.ClassDef, site.statement)
    for call in filter(site.calls_a_layer, code.all(cst.Call, site.statement)):
        name = code.text_of(call.func)
        assigned = code.all(cst.Assign, owner or site.function)
        values = [one.value for one in assigned if code.text_of(one.targets[0].target) == name]
        makers = [v for v in (call.func, *values) if isinstance(v, cst.Call)]
        makers = [maker for maker in makers if _makes_a_layer(site, maker)]
        for casts_back in (True, False) if makers else ():
            rewrite, dtype = Rewrite(code), site.compute_dtype
            for maker in makers:
                rewrite.set_argument(maker, "dtype", site.quoted('"float32"'))
            if casts_back and dtype and site.probe.is_float(call):
                site.cast(rewrite, call, dtype)
            summary = f"Make {_names(site, makers)} compute in float32."
            yield Candidate(site, rewrite, summary, LAST_RESORT, not casts_back, casts_back)


def to_the_base_class(site: Site) -> Iterator[Candidate]:
    """For a constructor that rejects `dtype=`, or that takes options and drops them."""
    code, function = site.code, site.function
    calls = [call for call in code.all(cst.Call, function) if callee(call) == "__init__"]
    if function.name.value != "__init__" or len(calls) != 1:
        return
    if argument(calls[0], "dtype") or any(arg.star == "**" for arg in calls[0].args):
        return
    rewrite, options = Rewrite(code), function.params.star_kwarg
    if any(parameter.name.value == "dtype" for parameter in parameters(function)):
        rewrite.set_argument(calls[0], "dtype", "dtype")
    else:
        name = options.name.value if options else "kwargs"
        if options is None:
            last = parameters(function)[-1]
            annotation = last.annotation.annotation if last.annotation else None
            rewrite.append(last, last.default or annotation or last.name, f"**{name}")
        rewrite.add_argument(calls[0], f"**{name}")
    summary = "Accept `dtype=`, and pass it on to the base class."
    yield Candidate(site, rewrite, summary, may_raise=True, casts=False)


def as_the_default(site: Site) -> Iterator[Candidate]:
    """For a constructor whose `dtype` is float32 unless it is given."""
    for parameter in parameters(site.function) if site.function.name.value == "__init__" else ():
        default = parameter.default if parameter.name.value == "dtype" else None
        if default is not None and site.code.text_of(default) != "None":
            rewrite = Rewrite(site.code)
            rewrite.replace(default, "None")
            summary = f"Let `dtype` default to the global policy, not to {site.shown(default)}."
            yield Candidate(site, rewrite, summary, may_raise=True, casts=False)


def to_the_config(site: Site) -> Iterator[Candidate]:
    code, owner = site.code, site.code.around(cst.ClassDef, site.statement)
    methods = code.all(cst.FunctionDef, owner) if owner else []
    for method in (method for method in methods if method.name.value == "get_config"):
        for config in code.all(cst.Dict, method)[:1]:
            rewrite, name = Rewrite(code), f"{_POLICY}.name"
            given = [e for e in code.all(cst.DictElement, config) if _is_dtype_key(site, e.key)]
            if given:
                rewrite.replace(given[0].value, name)
                _remove_unused(site, rewrite, method, given[0].value)
            elif config.elements:
                rewrite.append(
                    config.elements[-1], config.elements[-1].value, site.quoted(f'"dtype": {name}')
                )
            yield Candidate(site, rewrite, "Save the layer's policy in its config.", casts=False)


def _is_dtype_key(site: Site, key: Node) -> bool:
    return site.code.text_of(key).strip("'\"") == "dtype"


def _remove_unused(site: Site, rewrite: Rewrite, method: Node, replaced: Node) -> None:
    code = site.code
    reads = [node for node in code.values(method) if isinstance(node, cst.Name)]
    gone = {read.value for read in reads if code.is_within(read, replaced)}
    gone -= {read.value for read in reads if not code.is_within(read, replaced)}
    for statement in code.all(cst.Assign, method):
        if code.text_of(target_of(statement) or statement) in gone:
            rewrite.remove_lines(statement)
