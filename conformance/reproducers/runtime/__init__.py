"""The functions that reproducers call. A script carries a copy of those that it needs.

The harness reads these modules as text and never imports them. A script draws on four: `judging`,
`any_keras`, the module of its generation of Keras, and that of its framework. Modules that stand
in for each other give a function the same name, and leave out what they have no need of.

Their docstrings and comments end up in bug reports, so they speak to a library's maintainer.
"""
