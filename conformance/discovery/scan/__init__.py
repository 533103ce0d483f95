"""Find a package's layers, guess how to build and call each, and write that down as a suite.

Every guess is source text, and is tried by evaluating it, so the suite holds exactly what ran.
`pool`, `progress` and `suite` run in the command's process. The other modules run in a `worker`
process, which imports the library.
"""
