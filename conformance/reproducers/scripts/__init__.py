"""Write code for people to run: reproducers, and the snippets of workarounds.

The structure of a script is here. Its words come from the `Dialect` of a Keras and a framework.
"""
