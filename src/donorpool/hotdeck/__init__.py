"""Donor pools, and the ways to draw a donor from one. Everything here works on arrays.

In the order in which they are used:

- `by_cell` and `cell_order` sort the donors by group, imputation class, cell and record key.
- `donor_list` holds the sorted donors, and describes a donor pool as ranges of that list.
- `pools` chooses a donor pool for each cell.
- `matching` finds each recipient a donor. A new way to draw is added in its `Matcher._propose`.
- `draws` makes the weighted random draw, and `search` repeats it until the donor is eligible.
- `sequential` and `nearest` are the weighted sequential and nearest neighbour hot decks.
"""
