"""Folds, criteria and rules, for any family."""
