"""What readers' notebooks and scripts expect of Python and of libraries other than MXNet."""
