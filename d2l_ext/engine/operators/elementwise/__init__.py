"""Operators that treat each element separately. Even a comparison keeps its operands' dtype."""
