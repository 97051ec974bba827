"""Patches that let MXNet and GluonCV import and run on current Python and NumPy."""
