"""What the instruments alone say of a curve: its errors, and its debiased averages.

Nothing here trusts a control function, or knows how the curve was found.
"""
