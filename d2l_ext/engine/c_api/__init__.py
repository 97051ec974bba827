"""What MXNet's Python calls: the functions of its C interface, by family.

In: `ctypes` arguments, and handles, which are numbers. Out: results, written through pointers.
"""
