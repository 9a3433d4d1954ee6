"""Sums over rows that respect fixed effects and dependence."""
