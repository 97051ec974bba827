"""Plots of arrays and training histories, shown or else saved to a file."""
