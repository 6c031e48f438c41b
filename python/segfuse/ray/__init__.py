"""Queries over Ray Datasets. The planner splits a query into steps, and Ray Data runs those on its workers."""

from ._query import Query, build, sql

__all__ = ["Query", "build", "sql"]
