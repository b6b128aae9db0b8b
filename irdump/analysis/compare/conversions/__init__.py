"""`diff` by meaning: whether two files compute the same.

    inputs fed alike -> a normal form of each -> the matcher -> each pair verified -> changes

The matcher only proposes. Nothing counts as the same until verification.py has found it so.
"""
