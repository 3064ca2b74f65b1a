"""Wrappers that make a method of what a user brings.

`estimator` takes a scikit-learn classifier, `patch_net` a PyTorch module, and `protocol` an object that follows the
method protocol itself.
"""
