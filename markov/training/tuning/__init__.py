"""`smoothing="tuned"`: Kneser-Ney with added bigrams and weights fitted to held-out text.

In: counts, and held-out lines (`heldout`). Out: an ordinary back-off `Table` (`tuner`).

Kneser-Ney gives each n-gram a direct mass, and each context a back-off mass:

    p(w | h) = (direct(h w) + backoff(h) * p(w | suffix of h)) / (total mass of h)

1. `word_classes` estimates how often words like h were followed by words like w.
2. `candidate_bigrams` selects the unseen bigrams that gain most from a direct mass.
3. `features` holds all the masses, and computes a few features of each.
4. `fitting` fits the function of those features by which each mass is multiplied.
"""
