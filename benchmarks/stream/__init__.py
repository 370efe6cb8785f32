"""Times the stream worker beside a bare loop and a Python consumer of Feast."""
