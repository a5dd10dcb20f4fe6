"""Pools of donors, and draws from them."""
