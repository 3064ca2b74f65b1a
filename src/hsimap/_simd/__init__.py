"""Compiled loops that work in the processor's vector registers. Start reading at `lanes`.

They check no index, so the tests compare each use with plain NumPy.
"""
