"""A stand-in for the package of zhulei227/ML_Notes, so that its Markov notebooks run unedited.

Like the notebooks, it belongs to neither `d2l_ext` nor `markov`. The kernel and the runner find it
only if the user has no `ml_models` of their own.
"""
