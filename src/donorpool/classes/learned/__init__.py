"""Imputation classes that are learned from the respondents, which is the default method.

1. Each respondent's value of the target becomes a short vector (`classes/vectors.py`), so that the mean
   vector of a cell stands for the cell's whole distribution.
2. Ridge regression reduces the quantities and the columns with few categories to one to three indices
   (`reduction.py`, `index_fitting.py`). The indices and the columns of codes define the cells, and the
   respondents are counted by cell and value (`classes/tally.py`).
3. An additive model predicts each cell's mean vector (`effects.py`). Its terms are a spline of each index and
   factors derived from the other columns (`views.py`). It is fitted by backfitting with shrinkage
   (`backfit.py`), so that a cell with few respondents borrows strength from related cells. A cell's fitted
   value is called its score.
4. Weighted k-means on the scores gives the centres of the classes. Their number balances the bias of wide
   classes against the variance of small pools (`selection.py`).

The indices, the effects and the centres are saved. A record of any file is then scored from them
(`indices.py`, `scoring.py`), and belongs to the class with the nearest centre.
"""
