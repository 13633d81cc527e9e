"""The trusted process that stands outside one confined parent: it starts it, meters it and ends it.

It is a process of its own so that it can clean up after a worker that was killed. To start fast, it
imports only the standard library.
"""
