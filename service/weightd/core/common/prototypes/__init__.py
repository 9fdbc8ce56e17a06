"""What `som` and `art` share: units that stand for the rows that they win.

Everywhere here, a row's unit is -1 if it has none.
"""
