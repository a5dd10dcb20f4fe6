"""Imputation classes that are learned from the respondents, which is the default method.

The method has four steps, which `fitting.py` runs in order.

1. Each respondent's value of the target becomes a short vector (`classes/vectors.py`), so that the mean
   vector of a cell stands for the cell's whole distribution. The respondents are then counted by cell and
   value (`classes/tally.py`).
2. An additive model predicts each cell's mean vector (`effects.py`). Its terms are factors derived from the
   auxiliary columns (`views.py`), and it is fitted by backfitting with shrinkage (`backfit.py`), so that a
   cell with few respondents borrows strength from related cells. A cell's fitted value is called its score.
3. Cross-validation chooses the number of classes (`selection.py`).
4. Weighted k-means on the scores gives the centres of the classes (`selection.py`).

The effects and the centres are saved. A cell of any file is then scored from the saved effects
(`scoring.py`), and belongs to the class with the nearest centre.
"""
