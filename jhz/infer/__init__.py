"""Inference for many independent problems at once. Nothing here knows any genetics.

A *unit* is one such problem: a locus, an individual, or a whole model.
"""
